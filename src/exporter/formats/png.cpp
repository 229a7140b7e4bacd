// PNG: the order, lengths and CRCs of the chunks, and the header. Nothing is decompressed.
#include <zlib.h>

#include <algorithm>
#include <cstdint>

#include "base/failure.hpp"
#include "base/text.hpp"
#include "exporter/formats/validators.hpp"

namespace sbx {
namespace {

constexpr std::string_view kPngSignature = "\x89PNG\r\n\x1A\n";
constexpr std::uint32_t kPngLargestNumber = 0x7FFFFFFF;
constexpr std::size_t kPngHeaderLength = 13;

enum PngColour : unsigned char { kGrey = 0, kRgb = 2, kIndexed = 3, kGreyAlpha = 4, kRgbAlpha = 6 };

std::uint32_t big_endian(std::string_view bytes) {
  std::uint32_t value = 0;
  for (const char byte : bytes.substr(0, 4)) value = value << 8U | static_cast<unsigned char>(byte);
  return value;
}

bool png_depth_fits(unsigned char colour, unsigned char depth) {
  const bool packed = depth == 1 || depth == 2 || depth == 4;
  if (colour == kGrey) return packed || depth == 8 || depth == 16;
  if (colour == kIndexed) return packed || depth == 8;
  return (colour == kRgb || colour == kGreyAlpha || colour == kRgbAlpha) &&
         (depth == 8 || depth == 16);
}

class PngValidator {
 public:
  explicit PngValidator(Chunks& chunks) : chunks_(chunks) {}

  MaybeFlaw run() {
    if (read(kPngSignature.size()) != kPngSignature) {
      return Flaw{Reason::kMalformed, "the file does not start as a PNG does"};
    }
    while (previous_ != "IEND") {
      const std::uint64_t start = offset_;
      if (const auto defect = read_chunk()) return flaw_at(start, *defect);
    }
    if (!read(1).empty()) return flaw_at(offset_ - 1, "data follows the end of the image");
    return std::nullopt;
  }

 private:
  using Defect = std::optional<std::string_view>;

  static Flaw flaw_at(std::uint64_t offset, std::string_view defect) {
    return {Reason::kMalformed, formatted("byte {}: {}", offset, defect)};
  }

  // Passes `length` bytes through the CRC, or as many as are left, and returns the first few.
  std::string read(std::size_t length) {
    std::string head;
    while (length > 0) {
      if (rest_.empty()) rest_ = chunks_.next();
      if (rest_.empty()) break;
      const std::string_view piece = rest_.substr(0, length);
      crc_ = crc32_z(crc_, reinterpret_cast<const Bytef*>(piece.data()), piece.size());
      head += piece.substr(0, kPngHeaderLength - head.size());
      rest_.remove_prefix(piece.size());
      offset_ += piece.size();
      length -= piece.size();
    }
    return head;
  }

  Defect read_chunk() {
    const std::uint32_t length = big_endian(read(4));
    if (length > kPngLargestNumber) return "a chunk has an impossible length";
    crc_ = 0;
    const std::string type = read(4);
    const std::string head = read(length);
    const uLong computed = crc_;
    const std::string stored = read(4);
    if (stored.size() < 4) return "the image is cut off";
    if (big_endian(stored) != computed) return "a chunk fails its CRC";
    const Defect defect = check_chunk(type, length, head);
    previous_ = type;
    return defect;
  }

  Defect check_chunk(std::string_view type, std::uint32_t length, std::string_view head) {
    const auto is_letter = [](char byte) { return byte >= 'a' && byte <= 'z'; };
    if (!std::ranges::all_of(ascii_lower(type), is_letter)) return "a chunk has an invalid type";
    if (previous_.empty() != (type == "IHDR")) return "IHDR must come first, and only once";
    if (type == "IHDR") return check_header(length, head);
    if (type == "PLTE") return check_palette(length);
    if (type == "IDAT") return check_pixels();
    if (type == "IEND" && !has_pixels_) return "the image has no IDAT";
    if (type == "IEND") return length == 0 ? Defect() : "IEND is not empty";
    return is_letter(type[0]) ? Defect() : "a critical chunk is unknown";  // capitals mark those
  }

  Defect check_header(std::uint32_t length, std::string_view header) {
    if (length != kPngHeaderLength) return "IHDR has the wrong length";
    for (const std::uint32_t side : {big_endian(header), big_endian(header.substr(4))}) {
      if (side == 0 || side > kPngLargestNumber) return "the width or height is impossible";
    }
    colour_ = header[9];
    if (!png_depth_fits(colour_, header[8])) return "the bit depth or colour type is impossible";
    if (header[10] != 0 || header[11] != 0 || (header[12] != 0 && header[12] != 1)) {
      return "the compression, filter or interlace method is unknown";
    }
    return std::nullopt;
  }

  Defect check_palette(std::uint32_t length) {
    if (has_palette_ || has_pixels_ || colour_ == kGrey || colour_ == kGreyAlpha) {
      return "PLTE is out of place";
    }
    has_palette_ = true;
    return length > 0 && length <= 3 * 256 && length % 3 == 0 ? Defect() : "PLTE has a bad length";
  }

  Defect check_pixels() {
    if (colour_ == kIndexed && !has_palette_) return "the image needs a PLTE before its IDAT";
    if (has_pixels_ && previous_ != "IDAT") return "the IDAT chunks are not consecutive";
    has_pixels_ = true;
    return std::nullopt;
  }

  Chunks& chunks_;
  std::string_view rest_;
  std::uint64_t offset_ = 0;
  uLong crc_ = 0;
  std::string previous_;  // the type of the last chunk
  unsigned char colour_ = 0;
  bool has_palette_ = false;
  bool has_pixels_ = false;
};

}  // namespace

MaybeFlaw validate_png(Chunks& chunks) { return PngValidator(chunks).run(); }

}  // namespace sbx
