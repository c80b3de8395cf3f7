// The elements that our plots are made of. A `kind` is a class of the style sheet.
#pragma once

#include <string>
#include <string_view>

namespace tw::svg {

/// `words` stay text, whatever they hold.
std::string text(double x, double y, std::string_view attributes, std::string_view words);
/// `steps` are path commands that start from the point.
std::string path(std::string_view kind, double x, double y, std::string_view steps);
std::string dot(std::string_view kind, double x, double y, double radius);
/// On white. `style` adds to the kinds `title` and `grid`.
std::string document(int width, int height, std::string_view style, std::string_view body);

} // namespace tw::svg
