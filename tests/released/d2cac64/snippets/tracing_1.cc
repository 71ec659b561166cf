#include <weft/trace.h>

int count_items() {
  weft::Span span{"load cart"};  // Ends with the block. An exception that leaves the block marks it as failed.
  span.set("cart.items", 3);
  return 3;
}
