#pragma once

#include <string_view>

namespace tandem::admin {

// The files of page/. embed_page.py writes the definitions.
std::string_view IndexHtml();
std::string_view AppJs();
std::string_view AppCss();

}  // namespace tandem::admin
