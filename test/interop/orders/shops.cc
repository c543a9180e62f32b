#include "test/interop/orders/shops.h"

#include <cstdlib>

#include "spi/base/text.h"
#include "test/support/catch.h"

namespace tandem::test {

std::string_view Release() {
  const char* const release = std::getenv("INTEROP_RELEASE");
  if (release != nullptr) return release;
  FAIL("INTEROP_RELEASE is not set; run this test through `meson test`");
  return {};
}

Shops& Shops::Empty() {
  static Shops shops;
  shops.java_provider.Do("clear");
  shops.book->Clear();
  return shops;
}

Shops::Shops()
    : java_port(java_provider.AskForNumber("export")),
      cpp_port(Cat(Must(cpp_provider.Export(book, "dubbo://127.0.0.1:0")).url().port())) {
  Must(cpp_provider.Export(book, "dubbo://127.0.0.1:" + cpp_port + "?group=guarded&token=sesame"));
}

std::string Shops::JavaUrl(const std::string& query) const {
  return Cat("dubbo://127.0.0.1:", java_port, "/com.example.shop.api.OrderService?timeout=30000",
             query.empty() ? "" : "&", query);
}

shop::OrderServiceConsumer Customer::Refer(const std::string& query) {
  return Must(app.Refer<shop::OrderServiceConsumer>(shops.JavaUrl(query)));
}

}  // namespace tandem::test
