// The heads of a batch. What flash attention prepares for itself is arranged by key-value head first, so that a tile's
// rows lie together.
#ifndef ATTENTION_ORDER_INC
#define ATTENTION_ORDER_INC

PARAMETER(int, tokens)
PARAMETER(int, kv_heads)
PARAMETER(int, sharing_heads)  // Heads for each key-value head.

// From [token, key-value head, sharing head] to [key-value head, token, sharing head].
FN int arranged_index(int index) {
  const int group = index / sharing_heads;
  return (group % kv_heads * tokens + group / kv_heads) * sharing_heads + index % sharing_heads;
}

#endif
