#include "remoting/tls/identities.h"

#include <arpa/inet.h>
#include <openssl/x509v3.h>

#include <array>

namespace tandem::tls {
namespace {

std::string BytesOf(const ASN1_STRING* text) {
  return {reinterpret_cast<const char*>(ASN1_STRING_get0_data(text)),
          static_cast<size_t>(ASN1_STRING_length(text))};
}

std::string AddressText(const std::string& bytes) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  if (bytes.size() == sizeof(in_addr) || bytes.size() == sizeof(in6_addr)) {
    inet_ntop(bytes.size() == sizeof(in_addr) ? AF_INET : AF_INET6, bytes.data(), text.data(),
              text.size());
  }
  return text.data();
}

std::string CommonName(const X509& certificate) {
  const X509_NAME* const subject = X509_get_subject_name(&certificate);
  const int at = X509_NAME_get_index_by_NID(subject, NID_commonName, -1);
  if (at < 0) return "";
  unsigned char* text = nullptr;
  const int size =
      ASN1_STRING_to_UTF8(&text, X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, at)));
  if (size < 0) return "";
  std::string name(reinterpret_cast<const char*>(text), size);
  OPENSSL_free(text);
  return name;
}

}  // namespace

std::vector<std::string> IdentitiesOf(const X509& certificate) {
  const Owned<GENERAL_NAMES, GENERAL_NAMES_free> names(static_cast<GENERAL_NAMES*>(
      X509_get_ext_d2i(&certificate, NID_subject_alt_name, nullptr, nullptr)));
  std::vector<std::string> all;
  for (int i = 0; i < sk_GENERAL_NAME_num(names.get()); ++i) {
    int type = 0;
    const auto* const value = static_cast<const ASN1_STRING*>(
        GENERAL_NAME_get0_value(sk_GENERAL_NAME_value(names.get(), i), &type));
    if (type == GEN_URI || type == GEN_DNS) all.push_back(BytesOf(value));
    if (type == GEN_IPADD) all.push_back(AddressText(BytesOf(value)));
  }
  if (all.empty()) all.push_back(CommonName(certificate));
  // As a C string, a name with a NUL in it would pass for a shorter one.
  std::erase_if(all, [](const std::string& name) {
    return name.empty() || name.find('\0') != std::string::npos;
  });
  ERR_clear_error();
  return all;
}

}  // namespace tandem::tls
