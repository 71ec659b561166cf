#include "data/redis/commands.h"

#include <algorithm>
#include <initializer_list>
#include <stdexcept>

#include <fmt/compile.h>
#include <fmt/format.h>

#include "runtime/ext/reflect.h"
#include "server/message/syntax.h"

namespace weft::detail::resp {
namespace {

using TypeKind = Type::Kind;
using ReplyKind = redis::Reply::Kind;

class Words {
 public:
  void add(std::string_view word) {
    fmt::format_to(std::back_inserter(bytes_), FMT_COMPILE("${}\r\n"), word.size());
    bytes_.append(word).append("\r\n");
    ++count_;
  }

  void add(const Type& type, const void* value) {
    if (type.kind == TypeKind::kText || type.kind == TypeKind::kBytes) return add(type.view(value));
    if (type.is_scalar()) {
      std::string text;
      append_scalar(type, value, text);
      return add(text);
    }
    if (type.kind == TypeKind::kOptional && !content_of(type, value)) throw_nil();
    for (const Type::Field& field : type.fields) {
      if (field.type().kind == TypeKind::kOptional && !content_of(field.type(), field_of(value, field)))
        continue;
      add(field.name);
      add_one(field.type(), field_of(value, field));
    }
    if (type.kind == TypeKind::kStruct) return;
    type.each(value, [&](std::string_view key, const void* element) {
      if (type.kind != TypeKind::kMap) return add(type.element(), element);
      add(key);
      add_one(type.element(), element);
    });
  }

  [[noreturn]] static void throw_nil() {
    throw std::invalid_argument(
        "an argument of a Redis command cannot be empty or null: Redis has no such value");
  }

  std::string finish() && { return std::move(bytes_.insert(0, fmt::format(FMT_COMPILE("*{}\r\n"), count_))); }
  bool has(std::string_view word) const {
    return !std::ranges::search(bytes_, fmt::format("\r\n{}\r\n", word), {}, to_lower, to_lower).empty();
  }

 private:
  // Any other number would shift the pairs.
  void add_one(const Type& type, const void* value) {
    const std::size_t before = count_;
    add(type, value);
    if (count_ != before + 1)
      throw std::invalid_argument("each member of a Redis hash must be a single value");
  }

  std::string bytes_;
  std::size_t count_ = 0;
};

Request::Needs needs_of(std::string_view name, const Words& words) {
  using Needs = Request::Needs;
  const auto is = [name](std::initializer_list<std::string_view> names) {
    return std::ranges::find(names, name) != names.end();
  };
  if (is({"BLMOVE", "BLMPOP", "BLPOP", "BRPOP", "BRPOPLPUSH", "BZMPOP", "BZPOPMAX", "BZPOPMIN"}))
    return Needs::kOwnConnection;
  if (is({"XREAD", "XREADGROUP"}) && words.has("BLOCK")) return Needs::kOwnConnection;
  if (is({"WAIT", "WAITAOF", "WATCH", "UNWATCH"})) return Needs::kTransaction;
  if (name == "CLIENT" && (words.has("REPLY") || words.has("TRACKING"))) return Needs::kNothingAllowed;
  if (name == "SCRIPT" && words.has("DEBUG")) return Needs::kNothingAllowed;
  const bool changes_connection = is({"AUTH", "DISCARD", "EXEC", "HELLO", "MONITOR", "MULTI", "PSYNC", "QUIT",
                                      "REPLCONF", "RESET", "SELECT", "SYNC"}) ||
                                  name.ends_with("SUBSCRIBE");
  return changes_connection ? Needs::kNothingAllowed : Needs::kAnyConnection;
}

[[noreturn]] void throw_misfit(const std::string& reason) {
  throw redis::Error{redis::Error::Kind::kCommand, "the reply does not fit: " + reason};
}

void store_reply(const redis::Reply& reply, const Type& type, void* value);

void store_pairs(std::span<const redis::Reply> pairs, const Type& type, void* value) {
  for (std::size_t i = 0; i < pairs.size() && type.kind == TypeKind::kMap; i += 2)
    type.add(value, pairs[i].text,
             [&](std::string_view, void* element) { store_reply(pairs[i + 1], type.element(), element); });
  for (const Type::Field& field : type.fields) {
    std::size_t i = 0;
    while (i < pairs.size() && pairs[i].text != field.name) i += 2;
    if (i < pairs.size()) {
      store_reply(pairs[i + 1], field.type(), field_of(value, field));
    } else if (field.type().kind != TypeKind::kOptional) {
      throw_misfit(fmt::format("it has no '{}'", field.name));
    }
  }
}

void store_reply(const redis::Reply& reply, const Type& type, void* value) {
  if (reply.kind == ReplyKind::kError) checked(reply);
  const auto add = [&](const redis::Reply& inner) {
    type.add(value, {},
             [&](std::string_view, void* element) { store_reply(inner, type.element(), element); });
  };
  if (type.kind == TypeKind::kOptional) {
    // HGETALL gives no pairs for a missing key.
    const bool is_no_hash =
        type.element().kind == TypeKind::kStruct && reply.kind == ReplyKind::kArray && reply.elements.empty();
    return reply.kind == ReplyKind::kNil || is_no_hash ? type.clear(value) : add(reply);
  }
  if (reply.kind == ReplyKind::kNil) throw_misfit("it is nil, so ask for a std::optional");
  if (reply.kind != ReplyKind::kArray) {
    if (type.kind == TypeKind::kBool && reply.text == "OK") return void(*static_cast<bool*>(value) = true);
    if (reply.kind == ReplyKind::kText ? parse_scalar(type, reply.text, value)
                                       : parse_scalar(type, std::to_string(reply.integer), value))
      return;
  } else if (type.kind == TypeKind::kList) {
    type.clear(value);
    for (const redis::Reply& element : reply.elements) add(element);
    return;
  } else if (!type.is_scalar() && reply.elements.size() % 2 == 0) {
    return store_pairs(reply.elements, type, value);
  }
  throw_misfit("expected " + describe_values_of(type));
}

}  // namespace

Request::Request(std::string_view its_name, std::span<const Value> arguments) : name(its_name) {
  if (name.empty() || name.find_first_of(" \t\r\n") != std::string::npos)
    throw std::invalid_argument("a Redis command's name is one word: pass each other word as an argument");
  for (char& c : name) c = c >= 'a' && c <= 'z' ? static_cast<char>(c - 'a' + 'A') : c;
  Words words;
  words.add(name);
  for (const auto& [type, value] : arguments) type ? words.add(type(), value) : Words::throw_nil();
  needs = needs_of(name, words);
  bytes = std::move(words).finish();
}

void Request::check(Needs most) const {
  if (needs <= most) return;
  throw std::logic_error(
      name +
      " would affect others who use the connection. Use Client::transaction or Client::subscribe, "
      "and put the database and the password in the URL.");
}

std::string without_arguments(const std::string& error) {
  return error.substr(0, error.find(", with args beginning"));
}

redis::Reply checked(redis::Reply reply) {
  if (reply.kind == ReplyKind::kError)
    throw redis::Error{redis::Error::Kind::kCommand, without_arguments(reply.text)};
  return reply;
}

}  // namespace weft::detail::resp

void weft::redis::Reply::store(const detail::Type& type, void* value) const {
  detail::resp::store_reply(*this, type, value);
}
