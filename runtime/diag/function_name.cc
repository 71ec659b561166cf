#include "runtime/diag/function_name.h"

#include <cxxabi.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <string_view>

namespace weft::detail {
namespace {

// Parameters and template arguments make a name unreadably long, and the place tells overloads apart.
std::string shorten(std::string_view name) {
  constexpr std::string_view kUnnamed = "(anonymous namespace)::";
  constexpr std::string_view kOperator = "operator";
  name = name.substr(0, name.find(" [clone"));
  std::string text;
  for (int depth = 0; !name.empty();) {
    std::size_t size = 1;
    if (name.starts_with(kUnnamed)) {
      size = kUnnamed.size();
    } else if (name.starts_with(kOperator)) {
      size = name.substr(kOperator.size()).starts_with("()")
                 ? kOperator.size() + 2
                 : std::min(name.find_first_not_of("<>=-", kOperator.size()), name.size());
      if (depth == 0) text += name.substr(0, size);
    } else if (name.front() == '(' || name.front() == '<') {
      ++depth;
    } else if (name.front() == ')' || name.front() == '>') {
      --depth;
    } else if (name.starts_with(" const")) {
      size = 6;
    } else if (depth == 0) {
      text += name.front();
    }
    name.remove_prefix(size);
  }
  // A function template's name begins with what it returns.
  const std::size_t space = text.substr(0, text.find(kOperator)).rfind(' ');
  return space == std::string::npos ? text : text.substr(space + 1);
}

// A lambda is mostly inlined into the function that calls it for std::function or for a fiber, and is then
// named only in that function's last template argument.
std::string_view lambda_called_by(std::string_view name) {
  if (!name.starts_with("std::_Function_handler<") && !name.starts_with("void weft::detail::Closure::call<"))
    return {};
  std::size_t start = name.find('<') + 1;
  std::size_t end = start;
  for (int depth = 0; end < name.size() && (depth > 0 || name[end] != '>'); ++end) {
    if (name[end] == '(' || name[end] == '<') ++depth;
    if (name[end] == ')' || name[end] == '>') --depth;
    if (name[end] == ',' && depth == 0) start = end + 2;
  }
  const std::string_view argument = name.substr(start, end - start);
  return argument.find('(') != std::string_view::npos && !argument.ends_with(')') ? argument
                                                                                  : std::string_view{};
}

}  // namespace

std::string readable_name(const char* name) {
  const std::unique_ptr<char, void (*)(void*)> demangled{
      std::string_view{name}.starts_with("_Z") ? abi::__cxa_demangle(name, nullptr, nullptr, nullptr)
                                               : nullptr,
      std::free};
  const std::string_view whole = demangled ? demangled.get() : name;
  const std::string_view lambda = lambda_called_by(whole);
  return shorten(lambda.empty() ? whole : lambda);
}

}  // namespace weft::detail
