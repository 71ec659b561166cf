#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <new>
#include <span>
#include <string_view>
#include <utility>

#include "runtime/ext/base.h"
#include "runtime/ext/memory.h"

namespace weft::detail {

/// Bytes that grow at the end. Unlike a std::string, its spare room can be read into without being cleared.
class Buffer {
 public:
  /// Appends many small parts with one check for room. The buffer has them when this is destroyed.
  class Appender {
   public:
    Appender(Buffer& buffer, std::size_t most) : buffer_(buffer) {
      buffer.make_room(most);
      next_ = buffer.room().data();
    }
    Appender(const Appender&) = delete;
    Appender& operator=(const Appender&) = delete;
    ~Appender() { buffer_.size_ = next_ - buffer_.data_; }

    [[gnu::always_inline]] Appender& operator<<(std::string_view text) noexcept {
      if (!text.empty()) std::memcpy(next_, text.data(), text.size());
      next_ += text.size();
      return *this;
    }
    [[gnu::always_inline]] Appender& operator<<(std::uint64_t number) noexcept {
      next_ = std::to_chars(next_, next_ + kMaxDigits, number).ptr;
      return *this;
    }

   private:
    Buffer& buffer_;
    char* next_;
  };

  Buffer() noexcept = default;
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() { std::free(data_); }

  bool empty() const noexcept { return size_ == 0; }
  std::size_t size() const noexcept { return size_; }
  std::size_t capacity() const noexcept { return capacity_; }
  /// Whether it is too large to stay with a pooled exchange.
  bool is_large() const noexcept { return capacity_ > kMaxKept; }
  char* data() noexcept { return data_; }
  std::string_view view() const noexcept { return {data_, size_}; }

  /// Whether `bytes` begins inside this buffer.
  bool owns(std::string_view bytes) const noexcept {
    return std::less_equal<const char*>{}(data_, bytes.data()) &&
           std::less<const char*>{}(bytes.data(), data_ + size_);
  }
  std::span<char> room() noexcept { return {data_ + size_, capacity_ - size_}; }
  /// Adds the bytes that were written into room() to the contents.
  void grow_by(std::size_t size) noexcept { size_ += size; }
  void truncate(std::size_t size) noexcept { size_ = size; }
  void clear() noexcept { size_ = 0; }

  void erase(std::size_t position, std::size_t size) noexcept {
    size_ -= size;
    if (size > 0 && size_ > position)
      std::memmove(data_ + position, data_ + position + size, size_ - position);
  }

  void reserve(std::size_t capacity) {
    if (capacity <= capacity_) return;
    if (capacity >= kLargeBlock) require_room_for(capacity);
    void* larger = std::realloc(data_, capacity);
    if (!larger) throw std::bad_alloc{};
    data_ = static_cast<char*>(larger);
    capacity_ = capacity;
  }

  /// For room that a peer fills at its own pace. Its pages are taken now, so that they are measured as used
  /// before further requests are let in.
  void reserve_and_touch(std::size_t capacity) {
    constexpr std::size_t kPage = 4096;
    const std::size_t before = capacity_;
    reserve(capacity);
    for (std::size_t at = before; at < capacity_; at += kPage) data_[at] = 0;
  }

  [[gnu::always_inline]] void append(std::string_view text) {
    if (text.empty()) return;
    make_room(text.size());
    std::memcpy(data_ + size_, text.data(), text.size());
    size_ += text.size();
  }

  void append_number(std::uint64_t number, int base = 10) {
    std::array<char, kMaxDigits> digits;
    append({digits.data(), std::to_chars(digits.begin(), digits.end(), number, base).ptr});
  }

  /// Call it before the buffer goes into a pool. It empties the buffer, frees it if it is large, and poisons
  /// it so that AddressSanitizer catches stale views.
  void recycle() noexcept {
    clear();
    if (is_large()) {
      std::free(data_);
      data_ = nullptr;
      capacity_ = 0;
    }
    poison(data_, capacity_);
  }
  void reuse() noexcept { unpoison(data_, capacity_); }

  void swap(Buffer& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    std::swap(capacity_, other.capacity_);
  }

 private:
  [[gnu::always_inline]] void make_room(std::size_t size) {
    if (size > capacity_ - size_) [[unlikely]] {
      reserve(std::max({size_ + size, 2 * capacity_, kMinCapacity}));
    }
  }

  static constexpr std::size_t kMaxDigits = 20;
  static constexpr std::size_t kMinCapacity = 128;
  static constexpr std::size_t kMaxKept = std::size_t{128} * 1024;

  char* data_ = nullptr;
  std::size_t size_ = 0;
  std::size_t capacity_ = 0;
};

}  // namespace weft::detail
