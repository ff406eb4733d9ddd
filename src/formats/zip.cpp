#include "formats/zip.h"

#include <miniz.h>

#include <cstring>
#include <memory>

#include "core/error.h"

namespace treadle {
namespace {

// An entry follows its local header, which ends with the lengths of a name and an extra field, and then those two.
std::span<const std::byte> zip_entry_bytes(std::span<const std::byte> archive, const mz_zip_archive_file_stat& entry) {
  constexpr size_t kFixedBytes = 30;
  const auto after = [&](std::span<const std::byte> bytes, uint64_t count) {
    require(count <= bytes.size(), "its entry {} reaches past the file's end", entry.m_filename);
    return bytes.subspan(count);
  };
  const std::span<const std::byte> variable = after(after(archive, entry.m_local_header_ofs), kFixedBytes);
  uint16_t lengths[2];
  std::memcpy(lengths, variable.data() - sizeof(lengths), sizeof(lengths));
  const std::span<const std::byte> rest = after(variable, lengths[0] + lengths[1]);
  return {rest.data(), after(rest, entry.m_uncomp_size).data()};
}

}  // namespace

ZipEntries read_stored_zip(std::span<const std::byte> archive) {
  mz_zip_archive zip{};
  const auto check = [&](mz_bool succeeded) {
    if (succeeded == 0) fail("it is cut short or damaged: {}", mz_zip_get_error_string(mz_zip_get_last_error(&zip)));
  };
  check(mz_zip_reader_init_mem(&zip, archive.data(), archive.size(), MZ_ZIP_FLAG_DO_NOT_SORT_CENTRAL_DIRECTORY));
  const std::unique_ptr<mz_zip_archive, decltype(&mz_zip_reader_end)> closer(&zip, mz_zip_reader_end);
  ZipEntries entries;
  for (mz_uint index = 0; index < mz_zip_reader_get_num_files(&zip); ++index) {
    mz_zip_archive_file_stat entry{};
    check(mz_zip_reader_file_stat(&zip, index, &entry));
    require(entry.m_method == 0 && entry.m_is_encrypted == 0,
            "its entry {} is compressed or encrypted, which torch.save never does", entry.m_filename);
    entries[entry.m_filename] = zip_entry_bytes(archive, entry);
  }
  return entries;
}

std::string stored_zip(const std::map<std::string, std::string>& entries) {
  mz_zip_archive zip{};
  const auto check = [&](mz_bool succeeded) {
    if (succeeded == 0) fail("cannot make a zip file: {}", mz_zip_get_error_string(mz_zip_get_last_error(&zip)));
  };
  check(mz_zip_writer_init_heap(&zip, 0, 0));
  const std::unique_ptr<mz_zip_archive, decltype(&mz_zip_writer_end)> closer(&zip, mz_zip_writer_end);
  for (const auto& [name, bytes] : entries) {
    check(mz_zip_writer_add_mem(&zip, name.c_str(), bytes.data(), bytes.size(), MZ_NO_COMPRESSION));
  }
  void* bytes = nullptr;
  size_t size = 0;
  check(mz_zip_writer_finalize_heap_archive(&zip, &bytes, &size));
  const std::unique_ptr<void, decltype(&mz_free)> owner(bytes, mz_free);
  return {static_cast<const char*>(bytes), size};
}

}  // namespace treadle
