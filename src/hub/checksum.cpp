#include "hub/checksum.h"

#include <fmt/ranges.h>
#include <openssl/evp.h>

#include <algorithm>
#include <array>
#include <memory>

#include "core/error.h"
#include "core/shared_library.h"

namespace treadle {
namespace {

constexpr size_t kSha1Digits = 40;
constexpr size_t kSha256Digits = 64;

}  // namespace

bool is_hash(std::string_view text) {
  return (text.size() == kSha1Digits || text.size() == kSha256Digits) &&
         text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

bool has_hash(const Path& file, std::string_view hash) {
  constexpr size_t kResidentBytes = 16 << 20;
  const SharedLibrary crypto("crypto", OPENSSL_SHLIB_VERSION, "downloading");
  const auto update = TREADLE_FUNCTION_OF(crypto, EVP_DigestUpdate);
  const std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> context(TREADLE_FUNCTION_OF(crypto, EVP_MD_CTX_new)(),
                                                                   TREADLE_FUNCTION_OF(crypto, EVP_MD_CTX_free));
  const bool by_git = hash.size() == kSha1Digits;
  const EVP_MD* kind = by_git ? TREADLE_FUNCTION_OF(crypto, EVP_sha1)() : TREADLE_FUNCTION_OF(crypto, EVP_sha256)();
  require(context && TREADLE_FUNCTION_OF(crypto, EVP_DigestInit_ex)(context.get(), kind, nullptr) == 1,
          "OpenSSL refuses to compute {}", by_git ? "SHA-1" : "SHA-256");

  const MappedFile contents(file);
  if (by_git) {
    const std::string header = fmt::format("blob {}", contents.bytes().size());
    update(context.get(), header.c_str(), header.size() + 1);
  }
  for (std::span<const std::byte> rest = contents.bytes(); !rest.empty();) {
    const std::span<const std::byte> part = rest.first(std::min(rest.size(), kResidentBytes));
    update(context.get(), part.data(), part.size());
    contents.release(part);
    rest = rest.subspan(part.size());
  }
  std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
  unsigned size = 0;
  TREADLE_FUNCTION_OF(crypto, EVP_DigestFinal_ex)(context.get(), digest.data(), &size);
  return fmt::format("{:02x}", fmt::join(digest.begin(), digest.begin() + size, "")) == hash;
}

}  // namespace treadle
