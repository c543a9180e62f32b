#pragma once

#include <cstddef>
#include <string_view>

namespace tandem {

// Takes a time that depends on the length of `guess` alone.
inline bool SameSecret(std::string_view guess, std::string_view secret) {
  if (secret.empty()) return guess.empty();
  volatile size_t difference = guess.size() ^ secret.size();
  for (size_t i = 0; i < guess.size(); ++i) {
    difference = difference | static_cast<unsigned char>(guess[i] ^ secret[i % secret.size()]);
  }
  return difference == 0;
}

}  // namespace tandem
