#include "protocol/java/seal.h"

#include <sha2.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>

#include "protocol/java/untyped.h"
#include "protocol/message/parse.h"
#include "spi/base/secret.h"
#include "spi/log/protobuf_log.h"

namespace tandem::java {
namespace {

// Half of SHA-256 over the key and the bytes. Without the other half, nobody can extend it.
using Tag = std::array<char, SHA256_DIGEST_LENGTH / 2>;

Tag TagOf(std::string_view bytes) {
  static const SHA2_CTX keyed = [] {
    std::array<uint8_t, 16> key{};
    // Only a kernel without the call fails it, and Linux has had it since 3.17.
    if (getentropy(key.data(), key.size()) != 0) std::abort();
    SHA2_CTX context;
    SHA256Init(&context);
    SHA256Update(&context, key.data(), key.size());
    return context;
  }();
  SHA2_CTX context = keyed;
  SHA256Update(&context, reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
  std::array<uint8_t, SHA256_DIGEST_LENGTH> digest{};
  SHA256Final(digest.data(), &context);
  Tag tag{};
  std::copy_n(digest.begin(), tag.size(), tag.begin());
  return tag;
}

}  // namespace

std::string Seal(const google::protobuf::Message& message) {
  const ProtobufLogScope log_scope;
  std::string sealed = message.SerializeAsString();
  const Tag tag = TagOf(sealed);
  return sealed.append(tag.begin(), tag.end());
}

bool Unseal(std::string_view sealed, google::protobuf::Message& message) {
  if (sealed.size() < sizeof(Tag)) return false;
  const std::string_view bytes = sealed.substr(0, sealed.size() - sizeof(Tag));
  const Tag tag = TagOf(bytes);
  return SameSecret(sealed.substr(bytes.size()), {tag.data(), tag.size()}) &&
         ParseOwnMessage(bytes, message, kMostMessageNesting).ok();
}

}  // namespace tandem::java
