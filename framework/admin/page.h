#pragma once

#include <span>
#include <string_view>

namespace tandem::admin {

struct PageFile {
  std::string_view path;  // such as "/app.js"; index.html has "/"
  std::string_view content_type;
  std::string_view body;
};

// The files of page/. embed_page.py writes the definition.
std::span<const PageFile> PageFiles();

}  // namespace tandem::admin
