#pragma once

#include <string_view>

namespace tandem::cli {

// The files of importer/ as one Java source file. embed_java.py writes the definition.
std::string_view ImporterSource();

}  // namespace tandem::cli
