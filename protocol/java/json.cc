#include "protocol/java/json.h"

#include <utility>
#include <vector>

#include "nlohmann/json.hpp"
#include "protocol/java/untyped.h"
#include "spi/base/text.h"

namespace tandem::java {
namespace {

using Json = nlohmann::json;

// Passes JSON on as it is parsed. Java cannot read an untyped list that has an end tag in place of
// a length, so one run fills in `lengths`, in the order that the lists start, and a second uses
// them.
class HessianSax final : public nlohmann::json_sax<Json> {
 public:
  HessianSax(hessian::Writer& out, std::vector<int32_t>& lengths) : out_(out), lengths_(lengths) {}

  bool null() override {
    return Value([&] { out_.WriteNull(); });
  }
  bool boolean(bool value) override {
    return Value([&] { out_.WriteBool(value); });
  }
  bool number_integer(int64_t value) override {
    return Value([&] { WriteUntypedInteger(out_, value); });
  }
  bool number_unsigned(uint64_t value) override {
    return std::in_range<int64_t>(value) ? number_integer(static_cast<int64_t>(value))
                                         : TooLarge(Cat(value));
  }
  bool number_float(double value, const std::string& text) override {
    if (text.find_first_of(".eE") == std::string::npos) return TooLarge(text);
    if (value == 0 && text.find_first_of("123456789") < text.find_first_of("eE")) {
      return Fail(Cat(Quote(text), " does not fit in a double; put it in quotes for a BigDecimal"));
    }
    return Value([&] { out_.WriteDouble(value); });
  }
  bool string(std::string& value) override {
    return Value([&] { out_.WriteString(value); });
  }
  bool binary(binary_t& /*value*/) override { return Fail("JSON has no binaries"); }

  bool start_object(size_t /*size*/) override {
    return Value([&] { out_.BeginMap(); }) && Open(kMap);
  }
  bool key(std::string& key) override {
    out_.WriteString(key);
    return true;
  }
  bool end_object() override {
    out_.End();
    return end_array();
  }

  bool start_array(size_t /*size*/) override {
    const size_t list = lists_++;
    if (list == lengths_.size()) lengths_.push_back(0);
    const int32_t length = std::exchange(lengths_[list], 0);
    if (!open_.empty()) return Value([&] { out_.BeginList(length); }) && Open(list);
    out_.BeginList(length, "[object");
    return Open(list);
  }
  bool end_array() override {
    open_.pop_back();
    return true;
  }

  bool parse_error(size_t position, const std::string& /*token*/,
                   const nlohmann::detail::exception& /*error*/) override {
    return Fail(Cat("they are not valid JSON at byte ", position));
  }

  absl::StatusOr<size_t> result() const {
    if (!status_.ok()) return status_;
    return lengths_.front();
  }

 private:
  static constexpr size_t kMap = SIZE_MAX;

  bool Value(absl::FunctionRef<void()> write) {
    if (open_.empty())
      return Fail("they must be a JSON array, with one element for each parameter");
    if (open_.back() != kMap) ++lengths_[open_.back()];
    write();
    return true;
  }

  bool Open(size_t container) {
    open_.push_back(container);
    return std::cmp_less_equal(open_.size(), hessian::Reader::kMaxDepth) ||
           Fail(Cat("they are nested more than ", hessian::Reader::kMaxDepth, " deep"));
  }

  bool TooLarge(std::string_view number) {
    return Fail(Cat(Quote(number), " does not fit in a long; put it in quotes for a BigInteger"));
  }

  bool Fail(std::string_view problem) {
    status_ = absl::InvalidArgumentError(Cat("cannot send the arguments: ", problem));
    return false;
  }

  hessian::Writer& out_;
  std::vector<int32_t>& lengths_;
  size_t lists_ = 0;
  std::vector<size_t> open_;  // each an index into `lengths_`, or kMap
  absl::Status status_;
};

class JsonSink final : public UntypedSink {
 public:
  void Null() override { Append("null"); }
  void Bool(bool value) override { Append(value ? "true" : "false"); }
  void Integer(int64_t value) override { Append(Cat(value)); }
  void Real(double value) override {
    if (std::isfinite(value)) return Append(Json(value).dump());
    Text(std::isnan(value) ? "NaN" : value < 0 ? "-Infinity" : "Infinity");
  }
  void Text(std::string_view value) override { Append(Json(value).dump()); }
  void BeginList() override { Begin("[", ']'); }
  void BeginMap() override { Begin("{", '}'); }
  void Key(std::string_view key) override {
    Text(key);
    text_ += ':';
    needs_comma_ = false;
  }
  void End() override {
    text_ += ends_.back();
    ends_.pop_back();
    needs_comma_ = true;
  }

  std::string Take() { return std::move(text_); }

 private:
  void Append(std::string_view token) {
    if (std::exchange(needs_comma_, true)) text_ += ',';
    text_ += token;
  }

  void Begin(std::string_view start, char end) {
    Append(start);
    ends_ += end;
    needs_comma_ = false;
  }

  std::string text_;
  std::string ends_;
  bool needs_comma_ = false;
};

}  // namespace

absl::StatusOr<size_t> WriteJsonArguments(hessian::Writer& out, std::string_view json) {
  std::vector<int32_t> lengths;
  const auto run = [&](hessian::Writer& writer) {
    HessianSax sax(writer, lengths);
    Json::sax_parse(json.empty() ? "[]" : json, &sax);
    return sax.result();
  };
  std::string draft;
  hessian::Writer draft_writer(draft);
  const absl::StatusOr<size_t> count = run(draft_writer);
  return count.ok() ? run(out) : count;
}

absl::StatusOr<std::string> ReadAsJson(hessian::Reader& in) {
  GraphReader graph(in);
  JsonSink sink;
  graph.Visit([&](hessian::Kind kind) { ReadUntyped(graph, kind, sink); });
  if (!in.ok()) return in.status();
  return sink.Take();
}

}  // namespace tandem::java
