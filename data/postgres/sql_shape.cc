// The lexical rules are those of PostgreSQL's manual, section 4.1.
#include "data/postgres/sql_shape.h"

#include <algorithm>
#include <initializer_list>
#include <stdexcept>

#include "server/message/syntax.h"

namespace weft::detail::pg {
namespace {

constexpr std::size_t kMaxSummary = 2048;

bool is_decimal(char c) noexcept { return c >= '0' && c <= '9'; }

bool is_letter(char c) noexcept {
  return (to_lower(c) >= 'a' && to_lower(c) <= 'z') || c == '_' || static_cast<unsigned char>(c) >= 0x80;
}

bool is_among(std::string_view word, std::initializer_list<std::string_view> words) noexcept {
  return std::ranges::find(words, word) != words.end();
}

struct Token {
  enum class Kind : std::uint8_t { kSpace, kWord, kQuotedName, kLiteral, kSign };

  Kind kind;
  std::string_view text;
};

/// What is never closed goes to the end of the text. The server will refuse it.
class Lexer {
 public:
  explicit Lexer(std::string_view text) noexcept : rest_(text) {}

  bool is_done() const noexcept { return rest_.empty(); }

  Token next() noexcept {
    const char first = rest_.front();
    if (first <= ' ' && first > 0) return take(Token::Kind::kSpace, 1);
    if (rest_.starts_with("--")) return take(Token::Kind::kSpace, rest_.find_first_of("\r\n"));
    if (rest_.starts_with("/*")) return take(Token::Kind::kSpace, end_of_comment());
    if (first == '"') return take(Token::Kind::kQuotedName, end_of_quotes(0, false));
    if (first == '\'') return take(Token::Kind::kLiteral, end_of_quotes(0, false));
    if (same_name(rest_.substr(0, 2), "e'")) return take(Token::Kind::kLiteral, end_of_quotes(1, true));
    if (is_decimal(first)) return take(Token::Kind::kLiteral, end_of_word("."));
    if (is_letter(first)) return take(Token::Kind::kWord, end_of_word("$"));
    if (first != '$') return take(Token::Kind::kSign, 1);
    const std::string_view tag = rest_.substr(0, end_of_word("") + 1);
    if (tag.size() < 2 || is_decimal(tag[1]) || !tag.ends_with('$'))
      return take(Token::Kind::kSign, end_of_word(""));
    return take(Token::Kind::kLiteral, std::min(rest_.find(tag, tag.size()), rest_.size()) + tag.size());
  }

 private:
  Token take(Token::Kind kind, std::size_t size) noexcept {
    const Token token{kind, rest_.substr(0, size)};
    rest_.remove_prefix(token.text.size());
    return token;
  }

  std::size_t end_of_word(std::string_view more) const noexcept {
    const auto goes_on = [more](char c) {
      return is_letter(c) || is_decimal(c) || more.find(c) != more.npos;
    };
    return std::find_if_not(rest_.begin() + 1, rest_.end(), goes_on) - rest_.begin();
  }

  std::size_t end_of_quotes(std::size_t start, bool has_escapes) const noexcept {
    std::size_t at = start + 1;
    for (; at < rest_.size(); ++at) {
      if (rest_[at] == rest_[start] && rest_.substr(at + 1, 1) != rest_.substr(start, 1)) break;
      if (rest_[at] == rest_[start] || (has_escapes && rest_[at] == '\\')) ++at;
    }
    return at + 1;
  }

  std::size_t end_of_comment() const noexcept {
    std::size_t at = 2;
    for (int depth = 1; depth > 0 && at < rest_.size();) {
      const int change = int{rest_.substr(at, 2) == "/*"} - int{rest_.substr(at, 2) == "*/"};
      depth += change;
      at += change == 0 ? 1 : 2;
    }
    return at;
  }

  std::string_view rest_;
};

std::string name_of(const Token& token) {
  std::string name;
  if (token.kind == Token::Kind::kWord)
    std::ranges::transform(token.text, std::back_inserter(name), to_lower);
  for (std::size_t i = 1; token.kind == Token::Kind::kQuotedName && i + 1 < token.text.size(); ++i) {
    name += token.text[i];
    if (token.text[i] == '"') ++i;
  }
  return name;
}

void classify(const std::vector<std::string>& words, SqlShape& shape) {
  using Kind = SqlShape::Kind;
  const auto word = [&](std::size_t i) { return i < words.size() ? std::string_view{words[i]} : ""; };
  const auto has = [&](std::initializer_list<std::string_view> any) {
    return std::ranges::any_of(words, [any](const std::string& each) { return is_among(each, any); });
  };
  const auto makes_temporary = [](const std::string& before, const std::string& after) {
    return is_among(before, {"create", "into", "replace", "local", "global"}) &&
           is_among(after, {"temp", "temporary"});
  };
  const std::string_view first = word(0);
  const bool is_temporary = std::ranges::adjacent_find(words, makes_temporary) != words.end();
  if (is_among(first, {"begin", "start", "commit", "end", "abort", "prepare", "deallocate", "discard",
                       "listen", "unlisten"}) ||
      (first == "rollback" && !has({"to"}))) {
    shape.kind = Kind::kForbidden;
  } else if (is_temporary || is_among(first, {"set", "reset", "declare"})) {
    shape.kind = Kind::kInTransaction;
    shape.changes_session = first != "set" || !is_among(word(1), {"local", "transaction", "constraints"});
  } else if (is_among(first, {"select", "with", "values", "table", "insert", "update", "delete", "merge"})) {
    // The two views would show the settings and locks of a shared session.
    shape.kind = has({"insert", "update", "delete", "merge", "into", "share", "pg_settings", "pg_locks"})
                     ? Kind::kWrite
                     : Kind::kRead;
    shape.changes_session = first == "update" && has({"pg_settings"});
  } else {
    shape.changes_session = is_among(first, {"do", "call"}) || has({"pg_temp"});
  }
}

}  // namespace

SqlShape SqlShape::of(std::string_view text) {
  if (text.find('\0') != std::string_view::npos) throw std::invalid_argument("a statement's text has a NUL");
  SqlShape shape;
  std::vector<std::string> words;
  std::string callable;
  bool has_ended = false;
  bool has_several = false;
  for (Lexer lexer{text}; !lexer.is_done();) {
    const Token token = lexer.next();
    if (token.kind == Token::Kind::kSpace) {
      if (!shape.summary.empty() && !shape.summary.ends_with(' ')) shape.summary += ' ';
      continue;
    }
    if (shape.summary.size() < kMaxSummary)
      shape.summary += token.kind == Token::Kind::kLiteral ? "?" : token.text;
    has_several |= has_ended && token.text != ";";
    has_ended |= token.text == ";" && !words.empty();
    if (token.text == "(" && !callable.empty()) shape.calls.push_back(callable);
    callable = name_of(token);
    if (token.kind == Token::Kind::kWord) words.push_back(callable);
  }
  if (shape.summary.ends_with(' ')) shape.summary.pop_back();
  classify(words, shape);
  if (has_several) {
    shape.kind = Kind::kScript;
    shape.changes_session = true;
  }
  return shape;
}

}  // namespace weft::detail::pg
