#pragma once

#include <openssl/err.h>
#include <openssl/ssl.h>

#include <memory>
#include <string>

namespace tandem::tls {

template <auto kFree>
struct Freer {
  template <class T>
  void operator()(T* object) const {
    kFree(object);
  }
};

// Owns an object of OpenSSL's, as in Owned<X509, X509_free>.
template <class T, auto kFree>
using Owned = std::unique_ptr<T, Freer<kFree>>;

// The words for the first error in this thread's queue, which it empties.
inline std::string TakeError() {
  const char* reason = ERR_reason_error_string(ERR_peek_error());
  ERR_clear_error();
  return reason != nullptr ? reason : "unknown error";
}

}  // namespace tandem::tls
