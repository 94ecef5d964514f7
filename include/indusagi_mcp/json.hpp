// Part of indusagi_mcp.hpp: JSON text, with just enough to build params and to read replies, and Error.

#ifndef INDUSAGI_MCP_JSON_HPP
#define INDUSAGI_MCP_JSON_HPP

#include <charconv>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <locale>
#include <optional>
#include <sstream>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "../indusagi_mcp.h"

namespace imcp {

/// JSON text. It is checked when it becomes part of a larger value, or reaches the library.
/// Each read scans the text, so hand `text()` to a full parser for heavy work.
class Json {
public:
    /// Makes the value `null`.
    Json() : text_("null") {}
    /// Takes text that is JSON already. Json::string makes JSON of plain text.
    Json(std::string text) : text_(std::move(text)) {}
    /// Takes text that is JSON already. A null pointer becomes `null`.
    Json(const char *text) : text_(text ? text : "null") {}

    /// A part of a `dict` or a `list`. Here a string is plain text, whatever it holds.
    class Value {
    public:
        /// Makes a JSON string of plain text.
        Value(std::string_view text) : text_(string(text).text_) {}
        /// Makes a JSON string of plain text.
        Value(const std::string &text) : text_(string(text).text_) {}
        /// Makes a JSON string of plain text. A null pointer becomes `null`.
        Value(const char *text) : text_(text ? string(text).text_ : "null") {}
        /// Makes the value `null`.
        Value(std::nullptr_t) : text_("null") {}
        /// Nests a value that is JSON already.
        Value(const Json &json) : text_(json.text_) {}
        /// Makes a JSON number, or `true` or `false` of a bool.
        template <class Number, std::enable_if_t<std::is_arithmetic_v<Number>, int> = 0> Value(Number value) {
            if constexpr (std::is_same_v<Number, bool>) {
                text_ = value ? "true" : "false";
            } else if constexpr (std::is_integral_v<Number>) {
                text_ = std::to_string(value);
            } else {
                text_ = number(static_cast<double>(value)).text_;
            }
        }

    private:
        friend class Json;
        std::string text_;
    };

    /// An object of plain values: `Json::dict({{"message", text}, {"count", 3}})`.
    static Json dict(std::initializer_list<std::pair<std::string_view, Value>> members) { return object_of(members); }
    /// An array of plain values: `Json::list({"a", 1, true})`.
    static Json list(const std::vector<Value> &elements) { return array_of(elements); }

    /// Makes a JSON string of plain UTF-8 text, by quoting and escaping it.
    static Json string(std::string_view value) {
        std::string text = "\"";
        for (const char c : value) {
            if (c == '"' || c == '\\') {
                text += {'\\', c};
            } else if (static_cast<unsigned char>(c) < 0x20) {
                text += {'\\', 'u', '0', '0', "01"[c >> 4], "0123456789abcdef"[c & 15]};
            } else {
                text += c;
            }
        }
        return text + '"';
    }
    /// Makes a JSON number. An infinity or NaN becomes `null`.
    static Json number(double value) {
        char digits[32];
        if (!std::isfinite(value)) return {};
        if (std::fabs(value) < 1e18 && !(std::fabs(value - std::trunc(value)) > 0)) {
            return std::to_string(static_cast<long long>(value));
        }
        return std::string(digits, std::to_chars(digits, digits + sizeof digits, value).ptr);
    }
    /// An array of JSON texts. Like `object` and `with`, it throws if one is not exactly one value.
    static Json array(const std::vector<Json> &elements) { return array_of(elements); }
    /// An object of JSON texts.
    static Json object(std::initializer_list<std::pair<std::string_view, Json>> members) { return object_of(members); }

    /// The JSON text itself, to print or to hand to a parser.
    const std::string &text() const noexcept { return text_; }
    /// Whether the value is `null`, as a missing member or element also is.
    bool is_null() const noexcept { return trimmed() == "null"; }
    /// Whether the value is exactly `true`. No other value counts.
    bool is_true() const noexcept { return trimmed() == "true"; }

    /// A member of an object; `null` if there is none.
    Json operator[](std::string_view key) const {
        const auto parts = split('{');
        for (size_t at = parts.size(); at >= 2; at -= 2) {
            if (unquote(parts[at - 2]) == key) return std::string(parts[at - 1]);
        }
        return {};
    }
    /// An element of an array; `null` if there is none.
    Json operator[](size_t index) const {
        const auto parts = split('[');
        return index < parts.size() ? Json(std::string(parts[index])) : Json();
    }
    /// The elements of an array; none for any other value.
    std::vector<Json> elements() const {
        std::vector<Json> found;
        for (const auto part : split('[')) found.emplace_back(std::string(part));
        return found;
    }
    /// The keys and values of an object; none for any other value.
    std::vector<std::pair<std::string, Json>> members() const {
        std::vector<std::pair<std::string, Json>> found;
        const auto parts = split('{');
        for (size_t at = 0; at + 1 < parts.size(); at += 2) {
            found.emplace_back(unquote(parts[at]).value_or(""), std::string(parts[at + 1]));
        }
        return found;
    }
    /// A copy of an object, with one member set. Any other text comes back as it is.
    Json with(std::string_view key, const Json &value) const {
        const auto all = trimmed();
        require_value(value.text_, key);
        if (all.size() < 2 || all.front() != '{' || all.back() != '}') return *this;
        const auto parts = split('{');
        std::string text(all);
        for (size_t at = parts.size(); at >= 2; at -= 2) {
            if (unquote(parts[at - 2]) != key) continue;
            return text.replace(static_cast<size_t>(parts[at - 1].data() - all.data()), parts[at - 1].size(),
                                value.text_);
        }
        return text.insert(1, string(key).text_ + ':' + value.text_ + (parts.empty() ? "" : ","));
    }

    /// The contents of a string, as UTF-8.
    std::optional<std::string> as_string() const { return unquote(trimmed()); }
    /// The value of a number; nothing for any other value.
    std::optional<double> as_number() const {
        std::istringstream stream(text_);
        stream.imbue(std::locale::classic());
        double value = 0;
        return stream >> value ? std::optional(value) : std::nullopt;
    }

private:
    static constexpr const char *space = " \t\r\n";

    template <class Elements> static Json array_of(const Elements &elements) {
        std::string text = "[";
        for (const auto &element : elements) {
            require_value(element.text_, std::nullopt);
            text.append(text.size() > 1 ? "," : "").append(element.text_);
        }
        return text + ']';
    }
    template <class Members> static Json object_of(const Members &members) {
        std::string text = "{";
        for (const auto &[key, value] : members) {
            require_value(value.text_, key);
            text.append(text.size() > 1 ? "," : "").append(string(key).text_).append(":").append(value.text_);
        }
        return text + '}';
    }

    /// Anything but one whole value could add members to the text that it goes into.
    static void require_value(std::string_view text, std::optional<std::string_view> key);

    std::string_view trimmed() const noexcept {
        const size_t first = text_.find_first_not_of(space);
        if (first == text_.npos) return {};
        return std::string_view(text_).substr(first, text_.find_last_not_of(space) + 1 - first);
    }

    /// The values directly inside the brackets. An object's keys and values alternate.
    std::vector<std::string_view> split(char bracket) const {
        std::vector<std::string_view> parts;
        const auto all = trimmed();
        if (all.empty() || all.front() != bracket) return parts;
        size_t depth = 0, start = all.npos;
        for (size_t at = 1; at < all.size(); at++) {
            const char c = all[at];
            const bool closes = c == '}' || c == ']';
            if (depth == 0 && (closes || c == ',' || c == ':' || static_cast<unsigned char>(c) <= ' ')) {
                if (start != all.npos) parts.push_back(all.substr(start, at - start));
                start = all.npos;
                continue;
            }
            if (start == all.npos) start = at;
            if (c == '{' || c == '[') depth++;
            if (closes) depth--;
            if (c == '"') {
                for (at++; at < all.size() && all[at] != '"'; at++) at += all[at] == '\\';
            }
        }
        return parts;
    }

    static std::optional<std::string> unquote(std::string_view text) {
        if (text.size() < 2 || text.front() != '"' || text.back() != '"') return std::nullopt;
        text = text.substr(1, text.size() - 2);
        std::string value;
        for (size_t at; (at = text.find('\\')) != text.npos;) {
            value += text.substr(0, at);
            text.remove_prefix(at);
            if (const auto unit = code_unit(text)) {
                text.remove_prefix(6);
                const uint32_t next = code_unit(text).value_or(0);
                const bool pair = *unit >> 10 == 0x36 && next >> 10 == 0x37;
                const bool lone = *unit >> 11 == 0x1b;
                append_utf8(value, pair ? 0x10000 + ((*unit & 0x3ff) << 10 | (next & 0x3ff)) : lone ? 0xfffd : *unit);
                text.remove_prefix(pair ? 6 : 0);
                continue;
            }
            const size_t letter = text.size() < 2 ? text.npos : std::string_view("\"\\/bfnrt").find(text[1]);
            if (letter == text.npos) return std::nullopt;
            value += "\"\\/\b\f\n\r\t"[letter];
            text.remove_prefix(2);
        }
        return value += text;
    }

    /// The value of a `\uXXXX` at the start of `text`.
    static std::optional<uint32_t> code_unit(std::string_view text) {
        if (text.size() < 6 || text.substr(0, 2) != "\\u") return std::nullopt;
        uint32_t unit = 0;
        const char *end = text.data() + 6;
        return std::from_chars(end - 4, end, unit, 16).ptr == end ? std::optional(unit) : std::nullopt;
    }

    static void append_utf8(std::string &text, uint32_t point) {
        constexpr uint32_t leads[] = {0, 0xc0, 0xe0, 0xf0};
        int rest = (point > 0x7f) + (point > 0x7ff) + (point > 0xffff);
        text += static_cast<char>(leads[rest] | point >> 6 * rest);
        while (rest-- > 0) text += static_cast<char>(0x80 | (point >> 6 * rest & 0x3f));
    }

    std::string text_;
};

/// A failure. `what()` is its message.
class Error : public std::runtime_error {
public:
    /// Makes an error from a status and the JSON that came with it.
    Error(imcp_status code, Json json)
        : std::runtime_error(json["message"].as_string().value_or(json.text())), code_(code), json_(std::move(json)) {}

    /// The kind of failure, for a program to branch on.
    imcp_status code() const noexcept { return code_; }
    /// The whole error, as `{name, message, code, details, serverName, toolName}`.
    const Json &json() const noexcept { return json_; }

private:
    imcp_status code_;
    Json json_;
};

namespace detail {

/// Checks the grammar of JSON. It does not recurse, so no nesting is too deep for it.
class Syntax {
public:
    explicit Syntax(std::string_view text) : rest_(text) {}

    bool is_one_value() {
        std::string closers;
        do {
            if (!closers.empty() && closers.back() == '}' && !(string() && token(":"))) return false;
            const char closer = token("{") ? '}' : token("[") ? ']' : '\0';
            if (closer && !token({&closer, 1})) {
                closers += closer;
                continue;
            }
            if (!closer && !scalar()) return false;
            while (!closers.empty() && token({&closers.back(), 1})) closers.pop_back();
            if (!closers.empty() && !token(",")) return false;
        } while (!closers.empty());
        skip(" \t\r\n");
        return rest_.empty();
    }

private:
    /// Passes over at most `most` of these characters, and gives their number.
    size_t skip(std::string_view characters, size_t most = std::string_view::npos) {
        size_t count = 0;
        while (count < most && count < rest_.size() && characters.find(rest_[count]) != rest_.npos) count++;
        rest_.remove_prefix(count);
        return count;
    }
    bool token(std::string_view text) {
        skip(" \t\r\n");
        if (rest_.substr(0, text.size()) != text) return false;
        rest_.remove_prefix(text.size());
        return true;
    }
    bool scalar() {
        if (token("true") || token("false") || token("null")) return true;
        return rest_.substr(0, 1) == "\"" ? string() : number();
    }
    bool string() {
        if (!token("\"")) return false;
        while (!rest_.empty() && static_cast<unsigned char>(rest_.front()) >= 0x20) {
            const char c = rest_.front();
            rest_.remove_prefix(1);
            if (c == '"') return true;
            if (c != '\\' || skip("\"\\/bfnrt", 1)) continue;
            if (!skip("u", 1) || skip("0123456789abcdefABCDEF", 4) != 4) return false;
        }
        return false;
    }
    bool number() {
        const auto digits = [this] { return skip("0123456789") > 0; };
        skip("-", 1);
        if (!skip("0", 1) && !digits()) return false;
        if (skip(".", 1) && !digits()) return false;
        if (!skip("eE", 1)) return true;
        skip("+-", 1);
        return digits();
    }

    std::string_view rest_;
};

} // namespace detail

inline void Json::require_value(std::string_view text, std::optional<std::string_view> key) {
    if (detail::Syntax(text).is_one_value()) return;
    const std::string message = (key ? "the member " + string(*key).text_ : "an element") +
                                " is not one JSON value; for plain text, use Json::dict, Json::list or Json::string";
    throw Error(IMCP_INVALID_PARAMETERS,
                dict({{"name", "MCPError"}, {"message", message}, {"code", "INVALID_PARAMETERS"}}));
}

} // namespace imcp

#endif // INDUSAGI_MCP_JSON_HPP
