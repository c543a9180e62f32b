import java.util.Locale;
import java.util.Set;

/** Turns Java's names into ones that protoc and a C++ compiler accept. */
final class Identifiers {
  /** C++'s keywords, and the macros of its library. Proto's own keywords are legal as names. */
  static final Set<String> CPP_WORDS =
      words(
          "alignas alignof and and_eq asm assert auto bitand bitor bool break case catch char"
              + " char8_t char16_t char32_t class co_await co_return co_yield compl concept const"
              + " const_cast consteval constexpr constinit continue decltype default delete do"
              + " double dynamic_cast else enum errno explicit export extern false float for friend"
              + " goto if inline int linux long mutable namespace new noexcept not not_eq nullptr"
              + " offsetof operator or or_eq private protected public register reinterpret_cast"
              + " requires return short signed sizeof static static_assert static_cast stderr stdin"
              + " stdout struct switch template this thread_local throw true try typedef typeid"
              + " typename typeof union unix unsigned using virtual void volatile wchar_t while xor"
              + " xor_eq");

  static Set<String> words(String text) {
    return Set.of(text.trim().split(" "));
  }

  /** `name` in ASCII letters, digits and inner underscores, starting with a letter. */
  static String plain(String name) {
    StringBuilder ascii = new StringBuilder();
    for (char letter : name.toCharArray()) {
      ascii.append(letter < 128 ? String.valueOf(letter) : "u" + Integer.toHexString(letter));
    }
    String text = ascii.toString().replaceAll("[^A-Za-z0-9]+", "_").replaceAll("^_|_$", "");
    return text.matches("[A-Za-z].*") ? text : "x" + text;
  }

  /** "parseURLText" is "parse_url_text". */
  static String snakeCase(String name) {
    return plain(name)
        .replaceAll("(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_")
        .toLowerCase(Locale.ROOT);
  }

  static String upperSnakeCase(String name) {
    return snakeCase(name).toUpperCase(Locale.ROOT);
  }

  /** "order_id" and "orderId" are both "OrderId". */
  static String pascalCase(String name) {
    StringBuilder text = new StringBuilder();
    for (String word : plain(name).split("_")) {
      text.append(Character.toUpperCase(word.charAt(0))).append(word.substring(1));
    }
    return text.toString();
  }

  static String lowerFirst(String name) {
    return Character.toLowerCase(name.charAt(0)) + name.substring(1);
  }

  /** protoc refuses two fields, or two constants, for which this is the same. */
  static String folded(String name) {
    return name.replace("_", "").toLowerCase(Locale.ROOT);
  }

  /** The class's own name, without its package or the classes around it. */
  static String simpleName(Class<?> type) {
    if (type.isArray()) return simpleName(type.getComponentType()) + "Array";
    try {
      return pascalCase(type.getSimpleName());
    } catch (LinkageError e) { // The class around it is missing.
      return pascalCase(type.getName().replaceAll(".*[.$]", ""));
    }
  }

  static String oneLine(String text) {
    return text.replaceAll("\\p{Cntrl}", "?");
  }
}
