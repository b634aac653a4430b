// NumPy's .npz: a zip archive of .npy files.
#include <fmt/format.h>
#include <zip.h>

#include <mutex>

#include "src/inputs/pickles.hpp"
#include "src/inputs/readers.hpp"
#include "src/support/error.hpp"

namespace ulpgate::inputs {
namespace {

using Archive = std::unique_ptr<zip_t, decltype(&zip_discard)>;

[[noreturn]] void fail_in_archive(const std::string& reason) {
  throw InputError(fmt::format("the archive is damaged or cut short ({})", reason));
}

Archive open_archive(const std::string& path) {
  int code = 0;
  Archive archive(zip_open(path.c_str(), ZIP_RDONLY, &code), zip_discard);
  if (archive) return archive;
  zip_error_t error;
  zip_error_init_with_code(&error, code);
  const std::string reason = zip_error_strerror(&error);
  zip_error_fini(&error);
  fail_in_archive(reason);
}

class Member : public Bytes {
 public:
  Member(Archive archive, zip_uint64_t index)
      : archive_(std::move(archive)), file_(zip_fopen_index(archive_.get(), index, 0), zip_fclose) {
    if (!file_ || zip_stat_index(archive_.get(), index, 0, &status_) < 0) fail_in_archive(zip_strerror(archive_.get()));
    // libzip 1.7 crashes on a seek in a member that has no bytes.
    if (status_.comp_size == 0) fail_in_archive("an array has no bytes");
  }

  [[nodiscard]] std::uint64_t size() const override { return status_.size; }
  [[nodiscard]] bool sequential() const override { return status_.comp_method != ZIP_CM_STORE; }

  void read(std::uint64_t offset, std::span<char> bytes) const override {
    const std::scoped_lock lock(mutex_);
    if (!sequential() && zip_fseek(file_.get(), static_cast<zip_int64_t>(offset), SEEK_SET) < 0)
      fail_in_archive(zip_file_strerror(file_.get()));
    if (take(bytes) < bytes.size()) fail_in_archive("an array ends early");
    // The checksum is compared on a read past the end.
    std::array<char, 1> beyond{};
    if (sequential() && offset + bytes.size() == size()) take(beyond);
  }

 private:
  std::size_t take(std::span<char> bytes) const {  // NOLINT(modernize-use-nodiscard)
    const zip_int64_t count = zip_fread(file_.get(), bytes.data(), bytes.size());
    if (count < 0) fail_in_archive(zip_file_strerror(file_.get()));
    return static_cast<std::size_t>(count);
  }

  Archive archive_;
  std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file_;
  zip_stat_t status_{};
  mutable std::mutex mutex_;
};

}  // namespace

Stored read_npz(const Request& request) {
  Archive archive = open_archive(request.path);
  std::vector<std::string> names;
  std::vector<zip_uint64_t> indices;
  for (zip_uint64_t index = 0; const char* entry = zip_get_name(archive.get(), index, 0); ++index) {
    const std::string_view name = entry;
    if (name.ends_with("/data.pkl")) refuse_torch_file(request.path);
    if (name == "xl/workbook.xml" || name == "content.xml") throw InputError("it is a spreadsheet. Save it as CSV.");
    if (!name.ends_with(".npy")) continue;
    names.emplace_back(name.substr(0, name.size() - 4));
    indices.push_back(index);
  }
  if (names.empty()) throw InputError("it is a zip archive with no .npy arrays in it");
  const std::size_t chosen = request.choose(names);
  Stored stored =
      read_npy(std::make_shared<Member>(std::move(archive), indices[chosen]), {request.path, names[chosen]});
  stored.members = std::move(names);
  return stored;
}

}  // namespace ulpgate::inputs
