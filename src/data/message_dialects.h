// From the ways that data sets spell messages and tools to the way that chat templates expect.
#pragma once

#include <string_view>

#include "core/json.h"

namespace treadle {

// `value` is a list, or a string that holds one in JSON, as a table's cell does. A null or a blank is an empty list.
// `field` names it in errors.
Json list_in(const Json& value, std::string_view field);

// Takes OpenAI's messages and ShareGPT's. Null keys are left out, and an answer that says nothing gets the weight 0.
Json standard_messages(const Json& list);
// Each as {"type": "function", "function": ...}. Null for none.
Json standard_tools(const Json& list);

// Arrow gives every object in a column the same keys, so a data set that has been through it is full of nulls that
// nobody wrote. Its messages show that.
bool is_padded_with_nulls(const Json& messages);
void remove_null_keys(Json& value);

}  // namespace treadle
