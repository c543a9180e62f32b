#include "framework/cluster/rules/yaml.h"

#include <algorithm>
#include <exception>
#include <iterator>
#include <map>
#include <optional>
#include <sstream>
#include <utility>

#include "spi/base/status_macros.h"
#include "spi/base/text.h"
#include "yaml-cpp/anchor.h"
#include "yaml-cpp/emitterstyle.h"
#include "yaml-cpp/eventhandler.h"
#include "yaml-cpp/exceptions.h"
#include "yaml-cpp/mark.h"
#include "yaml-cpp/parser.h"

namespace tandem {
namespace {

using Kind = YamlNode::Kind;

// Builds the tree from the parser's events, so that a limit holds before the memory or the stack
// is spent. Throwing is the only way to stop that parser.
class TreeBuilder final : public YAML::EventHandler {
 public:
  explicit TreeBuilder(bool several) : several_(several) {}

  std::vector<YamlNode> TakeRoots() { return std::move(roots_); }

  void OnDocumentStart(const YAML::Mark& mark) override {
    mark_ = mark;
    anchors_.clear();
  }
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    Add(New(Kind::kNull, mark), anchor);
  }
  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& value) override {
    YamlNode node = New(Kind::kText, mark);
    if (several_ && tag.size() > 1 && tag[0] == '!')
      Fail("a value that begins with ! needs quotes");
    Count(0, value.size(), open_.size());
    node.text = value;
    Add(std::move(node), anchor);
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    mark_ = mark;
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) Fail("an alias stands inside its own anchor");
    CountCopy(found->second, open_.size());
    Add(found->second, YAML::NullAnchor);
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open_.push_back({New(Kind::kList, mark), anchor, std::nullopt});
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open_.push_back({New(Kind::kMap, mark), anchor, std::nullopt});
  }
  void OnSequenceEnd() override { Close(); }
  void OnMapEnd() override { Close(); }

 private:
  struct Open {
    YamlNode node;
    YAML::anchor_t anchor;
    std::optional<std::string> key;  // that awaits its value
    int key_line = 0;
  };

  [[noreturn]] void Fail(const std::string& why) const { throw YAML::ParserException(mark_, why); }

  void Count(size_t nodes, size_t bytes, size_t depth) {
    nodes_ += nodes;
    bytes_ += bytes;
    if (depth > YamlNode::kMaxDepth) {
      Fail(Cat("it nests deeper than the limit of ", YamlNode::kMaxDepth));
    }
    if (nodes_ > YamlNode::kMaxNodes) {
      Fail(Cat("it exceeds the limit of ", YamlNode::kMaxNodes, " keys and values"));
    }
    if (bytes_ > YamlNode::kMaxBytes) {
      Fail(Cat("it expands beyond the limit of ", YamlNode::kMaxBytes, " bytes"));
    }
  }

  void CountCopy(const YamlNode& node, size_t depth) {
    Count(node.key.empty() ? 1 : 2, node.key.size() + node.text.size(), depth);
    for (const YamlNode& child : node.children) CountCopy(child, depth + 1);
  }

  YamlNode New(Kind kind, const YAML::Mark& mark) {
    mark_ = mark;
    Count(1, 0, open_.size());
    YamlNode node;
    node.kind = kind;
    node.line = mark.line + 1;
    return node;
  }

  void Close() {
    Open closed = std::move(open_.back());
    open_.pop_back();
    Add(std::move(closed.node), closed.anchor);
  }

  void Add(YamlNode node, YAML::anchor_t anchor) {
    if (anchor != YAML::NullAnchor) anchors_[anchor] = node;
    if (open_.empty()) {
      if (node.null()) return;
      if (!several_ && !roots_.empty()) Fail("there is more than one document");
      roots_.push_back(std::move(node));
      return;
    }
    Open& parent = open_.back();
    if (parent.node.kind == Kind::kList) {
      parent.node.children.push_back(std::move(node));
    } else if (!parent.key) {
      if (node.kind != Kind::kText) Fail("a key must be plain text");
      parent.key = std::move(node.text);
      parent.key_line = node.line;
    } else {
      if (node.null()) node.line = parent.key_line;  // The parser gives that of whatever follows.
      node.key = *std::exchange(parent.key, std::nullopt);
      if (node.key == "<<") {
        Merge(std::move(node), parent.node);
      } else {
        parent.node.children.push_back(std::move(node));
      }
    }
  }

  // Merged entries go first, since the last one with a key counts.
  void Merge(YamlNode from, YamlNode& into) const {
    if (from.kind == Kind::kList) {
      for (YamlNode& each : from.children) Merge(std::move(each), into);
      return;
    }
    if (from.kind != Kind::kMap) Fail("<< must be followed by a map");
    for (YamlNode& child : from.children) child.merged = true;
    into.children.insert(into.children.begin(), std::make_move_iterator(from.children.begin()),
                         std::make_move_iterator(from.children.end()));
  }

  const bool several_;
  std::vector<YamlNode> roots_;
  std::vector<Open> open_;
  std::map<YAML::anchor_t, YamlNode> anchors_;
  YAML::Mark mark_;
  size_t nodes_ = 0;
  size_t bytes_ = 0;
};

// Only a `file` may have several documents.
absl::StatusOr<std::vector<YamlNode>> ParseDocuments(std::string_view text, std::string_view file) {
  const bool several = !file.empty();
  if (text.size() > YamlNode::kMaxBytes) {
    return absl::InvalidArgumentError(Cat(file, several ? ": " : "", "it has ", text.size(),
                                          " bytes; the limit is ", YamlNode::kMaxBytes));
  }
  try {
    std::istringstream input{std::string(text)};
    YAML::Parser parser(input);
    TreeBuilder builder(several);
    // Some stray characters make the parser report empty documents without end. Where several
    // are allowed, the limit on nodes stops that.
    for (int documents = 0; parser.HandleNextDocument(builder); ++documents) {
      if (!several && documents == 2)
        return absl::InvalidArgumentError("it is not one YAML document");
    }
    return builder.TakeRoots();
  } catch (const YAML::Exception& error) {
    const int line = std::max(error.mark.line, 0) + 1;
    const std::string why = OneLine(error.msg, 200);
    // After a colon, the parser quotes its input.
    return absl::InvalidArgumentError(several
                                          ? Cat(file, ":", line, ": ", why.substr(0, why.find(':')))
                                          : Cat("line ", line, ": ", why));
  } catch (const std::exception& error) {
    return absl::InvalidArgumentError(OneLine(error.what(), 200));
  }
}

}  // namespace

absl::StatusOr<YamlNode> YamlNode::Parse(std::string_view text) {
  TANDEM_ASSIGN_OR_RETURN(std::vector<YamlNode> roots, ParseDocuments(text, /*file=*/{}));
  return roots.empty() ? YamlNode() : std::move(roots.front());
}

absl::StatusOr<std::vector<YamlNode>> YamlNode::ParseAll(std::string_view text,
                                                         std::string_view file) {
  return ParseDocuments(text, file);
}

}  // namespace tandem
