// Answers "SECRET" if one of the usual ways to read a path in Node gives a guarded one. Prints its port.
const http = require("http");
const { posix } = require("path");
const { unescape } = require("querystring");
const url = require("url");

const guarded = /^\/(admin\/.*|secret|users\/7\/keys)$/s;
const parsed = (target) => new URL(target, "http://upstream").pathname;
const readers = [
  parsed,
  (target) => url.parse(target).pathname,
  (target) => posix.normalize(unescape(url.parse(target).pathname)),
  (target) => posix.normalize(unescape(unescape(parsed(target)))),
  (target) => parsed(unescape(target)),
  (target) => posix.normalize(unescape(target.replace(/;[^/]*/g, ""))),
];

function isGuarded(target) {
  return readers.some((read) => {
    try {
      return guarded.test(read(target));
    } catch {
      return false;
    }
  });
}

const server = http.createServer((request, response) => {
  response.end(isGuarded(request.url) ? "SECRET" : request.url);
});
server.listen(0, "127.0.0.1", () => console.log(server.address().port));
