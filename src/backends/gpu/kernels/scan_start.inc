// The state from which every sequence starts, [heads, key_dim, value_dim], where that is not zero.
INPUT(Floats, first_state)
PARAMETER(bool, has_first_state)
