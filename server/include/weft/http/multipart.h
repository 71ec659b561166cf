// File uploads: the parts of a multipart/form-data body, read as they arrive.
//
//   for (auto& part : request.multipart()) {
//     while (const std::size_t size = part.read(buffer)) ...
//   }
#pragma once

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include <weft/http/message.h>

namespace weft::detail {
class MultipartReader;
}  // namespace weft::detail

namespace weft::http {

/// A body over any of these gets 413. `max_body_size` limits the whole body.
struct Request::MultipartLimits {
  std::size_t max_parts = 1000;
  /// For all headers of one part.
  std::size_t max_header_size = std::size_t{8} * 1024;
  /// For the content of one part.
  std::uint64_t max_part_size = UINT64_MAX;
};

/// One field or file. Quoted-printable content is decoded, and then has no Content-Transfer-Encoding. What a
/// part returns is valid only until the loop moves to the next part.
class Request::Part {
 public:
  Part(const Part&) = delete;
  Part& operator=(const Part&) = delete;

  /// The name of the form's field.
  const std::string& name() const noexcept;
  /// The file's name. It is empty for a plain field, and for a file input in which nothing was chosen. It has
  /// no directory and no control character, and is never "." or "..". The client chooses it, so it may still
  /// be the name of a hidden or existing file.
  const std::string& filename() const noexcept;
  /// The first header of this name, ignoring case, such as "Content-Type".
  std::optional<std::string_view> header(std::string_view name) const noexcept;

  // These wait, and throw as Request::body and Request::read do.

  /// The whole content, except what `read` has consumed.
  const std::string& body();
  /// Reads some of the content, and returns the number of bytes, or zero at the end of the part.
  std::size_t read(std::span<char> buffer);

 private:
  friend Multipart;
  explicit Part(detail::MultipartReader& reader) noexcept : reader_(reader) {}

  detail::MultipartReader& reader_;
};

/// A range of parts, for one pass by one fiber. Moving to the next part skips what is left of the current
/// one, and so waits and throws as Request::read does.
class Request::Multipart {
 public:
  class Iterator {
   public:
    Part& operator*() const noexcept { return parts_->part_; }
    Part* operator->() const noexcept { return &parts_->part_; }
    Iterator& operator++();
    bool operator==(std::default_sentinel_t /*end*/) const noexcept { return parts_ == nullptr; }

   private:
    friend Multipart;
    explicit Iterator(Multipart* parts) noexcept : parts_(parts) {}

    Multipart* parts_;
  };

  Multipart(const Multipart&) = delete;
  Multipart& operator=(const Multipart&) = delete;
  ~Multipart();

  /// Moves to the next part, so a second loop goes on where the first one stopped.
  Iterator begin() { return ++Iterator{this}; }
  static std::default_sentinel_t end() noexcept { return {}; }

 private:
  friend Request;
  Multipart(detail::Exchange& exchange, const MultipartLimits& limits);

  std::unique_ptr<detail::MultipartReader> reader_;
  Part part_;
};

}  // namespace weft::http
