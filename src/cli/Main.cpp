#include "cli/CommandLine.h"

int main(int argc, char **argv) { return tw::cli::runCommandLine(argc, argv); }
