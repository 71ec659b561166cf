#include <fcntl.h>

#include <system_error>

#include "server/files/file_response.h"
#include "server/files/media_type.h"
#include "server/files/open_file.h"

namespace weft::http {

void Response::send_file(const std::string& path) {
  body({});
  // A part of the path may be a client's.
  const bool may_escape =
      ("/" + path + "/").find("/../") != std::string::npos || path.find('\0') != std::string::npos;
  const detail::OpenFile file =
      may_escape ? detail::OpenFile::failure(ENOENT)
                 : detail::OpenFile{open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK)};
  if (!file && file.error() != ENOENT && file.error() != ENOTDIR && file.error() != ENAMETOOLONG)
    throw std::system_error(file.error(), std::generic_category(), "cannot open " + path);
  struct stat details{};
  if (!file || fstat(file.fd(), &details) != 0 || !S_ISREG(details.st_mode))
    throw Error{404, "There is no such file."};

  const std::string_view type = detail::media_type_of(path);
  if (status() == 200 && (exchange_.head.method == "GET" || exchange_.head.method == "HEAD"))
    return detail::respond_with_file(exchange_, file.fd(), details, type);
  exchange_.reply.default_type = type;
  exchange_.send_file(file.fd(), 0, details.st_size);
}

}  // namespace weft::http
