// The input is a multipart body whose boundary is "b". It is also sent as a file's name and content.

#include <algorithm>
#include <optional>
#include <utility>

#include "server/forms/multipart_parser.h"
#include "server/message/syntax.h"
#include "tests/fuzz/subject.h"

namespace weft::fuzz {
namespace {

using detail::MultipartParser;

constexpr MultipartParser::Limits kSmallLimits{.max_parts = 6, .max_header_size = 300, .max_part_size = 600};

struct ParsedForm {
  bool operator==(const ParsedForm&) const = default;

  std::vector<std::string> names;
  std::vector<std::string> filenames;
  std::vector<std::string> contents;
};

/// Nothing if the body is refused.
std::optional<ParsedForm> parse_pieces(std::vector<std::string_view> pieces, std::size_t buffer_size,
                                       std::size_t read_size, const MultipartParser::Limits& limits) {
  std::vector<char> buffer(buffer_size);
  std::size_t next = 0;
  MultipartParser parser{"multipart/form-data; boundary=b", limits, buffer,
                         [&](std::span<char> room) -> std::size_t {
                           require(!room.empty(), "the buffer always has room");
                           while (next < pieces.size() && pieces[next].empty()) ++next;
                           if (next == pieces.size()) return 0;
                           const std::size_t size = pieces[next].copy(room.data(), room.size());
                           pieces[next].remove_prefix(size);
                           return size;
                         }};
  ParsedForm form;
  try {
    while (parser.next_part()) {
      form.names.push_back(parser.disposition().name);
      form.filenames.push_back(parser.disposition().filename);
      std::string& content = form.contents.emplace_back();
      for (std::string_view more; read_size > 0 && !(more = parser.take(read_size)).empty();) content += more;
    }
  } catch (const http::Error& error) {
    require(error.status() == 400 || error.status() == 413, "a bad body gets 400 or 413", error.what());
    return std::nullopt;
  }
  return form;
}

/// The contents of a well-formed body's parts, found with all of it in view.
std::vector<std::string> model_contents(std::string_view body) {
  const std::string text = "\n" + std::string{body};
  std::string line_end = "\n";
  const auto find_dashes = [&](std::size_t at) {
    for (;; ++at) {
      at = text.find(line_end + "--b", at);
      require(at != std::string::npos, "an accepted body has a closing delimiter");
      const std::string after = text.substr(at + line_end.size() + 3, 2);
      if (after == "--" || after.find_first_of(" \t\r") == 0 || after.starts_with(line_end))
        return at + line_end.size();
    }
  };
  std::vector<std::string> contents;
  for (std::size_t dashes = find_dashes(0); text.substr(dashes + 3, 2) != "--";) {
    const std::size_t first_lf = text.find('\n', dashes);
    if (first_lf + 1 == text.size()) break;
    if (contents.empty() && text[first_lf - 1] == '\r') line_end = "\r\n";
    const std::size_t empty_line = std::min(text.find("\n\n", first_lf), text.find("\n\r\n", first_lf)) + 1;
    const std::size_t start = text.find('\n', empty_line) + 1;
    dashes = find_dashes(start - line_end.size());
    contents.push_back(dashes == start ? "" : text.substr(start, dashes - line_end.size() - start));
  }
  return contents;
}

void check_filename(const std::string& name) {
  require(name != "." && name != ".." &&
              std::ranges::none_of(name, [](unsigned char c) { return c == '/' || c < ' ' || c == 0x7f; }),
          "a file's name is one harmless segment", name);
}

void check_as_body(std::string_view body) {
  const auto whole = parse_pieces({body}, 8192, SIZE_MAX, kSmallLimits);
  const std::size_t extra = random_from(body)() % 16;
  require(whole == parse_pieces(cut_up(body), MultipartParser::kMinBuffer + extra, 1 + extra, kSmallLimits),
          "the result does not depend on how the body is cut");
  const auto skipped = parse_pieces(cut_up(body), MultipartParser::kMinBuffer, 0, kSmallLimits);
  require(skipped.has_value() == whole.has_value(), "skipping content changes no verdict");
  if (!whole) return;
  require(skipped->names == whole->names, "skipping content finds the same parts");
  if (std::ranges::search(body, std::string_view{"quoted-printable"}, {}, detail::to_lower).empty())
    require(whole->contents == model_contents(body), "the contents are what lies between the delimiters");
  require(whole->names.size() <= kSmallLimits.max_parts, "the number of parts is limited");
  for (const std::string& content : whole->contents)
    require(content.size() <= kSmallLimits.max_part_size, "a part's size is limited");
  for (const std::string& name : whole->filenames) check_filename(name);
}

void check_as_file(std::string_view input) {
  std::string name;
  std::string escaped_name;
  for (const char c : input.substr(0, 40)) {
    if (c == '%' || c == '/' || c == 0x7f || static_cast<unsigned char>(c) < ' ') continue;
    name += c;
    if (c == '"' || c == '\\') escaped_name += '\\';
    escaped_name += c;
  }
  const std::string content{split(input, "--b").front()};
  const std::string body = "--b\r\nContent-Disposition: form-data; name=\"" + escaped_name +
                           "\"; filename=\"x" + escaped_name + "\"\r\n\r\n" + content + "\r\n--b--\r\n";
  require(parse_pieces(cut_up(body), MultipartParser::kMinBuffer, 64, {}) ==
              ParsedForm{{name}, {"x" + name}, {content}},
          "a file arrives as it was sent", body);
}

void check_multipart(std::string_view input) {
  check_as_body(input);
  check_as_file(input);
}

}  // namespace

Subject multipart_subject() {
  const std::string head = "--b\r\nContent-Disposition: form-data; name=";
  return {
      .name = "multipart",
      .check = check_multipart,
      .seeds = {head + "\"a\"\r\n\r\none\r\n" + head +
                    "f; filename=\"../a%22b\\\".txt\"\r\nContent-Type: "
                    "text/plain\r\n\r\n\r\n--bb\r\n\r\n--b--\r\n",
                "preamble\r\n" + head + "e; filename*=UTF-8''%C3%A9%0A\r\n\r\n--b \t\r\n" + head.substr(5) +
                    "g\r\n\r\n\r\n--b--epilogue",
                "--b\nContent-Disposition: form-data; name=a\n\none\r\n\n" + head + "c\n\r\n--b\n",
                head + "q\r\nContent-Transfer-Encoding: quoted-printable\r\n\r\n=41 =\r\nb \r\n=\r\n--b\r\n",
                "--b--"},
      .words = {"\n", "\n--b", "\r\n", "\r\n--b", "--", "\r\n--b--", head + "x\r\n\r\n", "; filename=\"",
                "; filename*=utf-8''", "\"", "\\", "%22", "%2F", "/", "..", ";"},
      .findings = {},
      .rounds = 2000};
}

}  // namespace weft::fuzz
