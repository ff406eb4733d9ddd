// Which of a repository's single-file models a name means.
#pragma once

#include <set>
#include <string>
#include <vector>

namespace treadle {

// A GGUF or .pth file among `files`, or all the parts of a split GGUF file, in order. `choice` is a file's name or
// whole words of it, such as "Q4_K_M", in either case. If it is empty, the only model is taken, or else the Q4_K_M one.
// Anything but one match is an error that lists the candidates.
std::vector<std::string> choose_model_files(const std::set<std::string>& files, const std::string& choice);

}  // namespace treadle
