#include "support/Svg.h"

#include "support/Text.h"

namespace tw::svg {
namespace {

constexpr std::string_view kDocument =
    R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{1}" viewBox="0 0 {0} {1}">
<style>
text {{ font: 12px sans-serif; fill: #333 }} .title {{ font-size: 14px; font-weight: bold }}
.grid {{ stroke: #e4e4e4 }}
{2}</style>
<rect width="100%" height="100%" fill="white"/>
{3}</svg>
)";

} // namespace

std::string text(double x, double y, std::string_view attributes, std::string_view words) {
  std::string escaped;
  for (const char character : printable(words))
    if (character == '<' || character == '>' || character == '&')
      escaped += fmt::format("&#{};", int{character});
    else
      escaped += character;
  return fmt::format("<text x=\"{:.1f}\" y=\"{:.1f}\" {}>{}</text>\n", x, y, attributes, escaped);
}

std::string path(std::string_view kind, double x, double y, std::string_view steps) {
  return fmt::format("<path class=\"{}\" d=\"M{:.1f} {:.1f}{}\"/>\n", kind, x, y, steps);
}

std::string dot(std::string_view kind, double x, double y, double radius) {
  return fmt::format("<circle class=\"{}\" cx=\"{:.1f}\" cy=\"{:.1f}\" r=\"{}\"/>\n", kind, x, y,
                     radius);
}

std::string document(int width, int height, std::string_view style, std::string_view body) {
  return fmt::format(kDocument, width, height, style, body);
}

} // namespace tw::svg
