import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Splits a .proto file into tokens. Its text has one character for each byte. */
final class ProtoTokenizer {
  private static final String BYTE_ORDER_MARK = "\u00ef\u00bb\u00bf";
  private static final Pattern WORD = Pattern.compile("\\w+");
  private static final Pattern ESCAPE =
      Pattern.compile("\\\\([0-7]{1,3}|[xX]\\p{XDigit}{1,2}|u\\p{XDigit}{4}|U000\\p{XDigit}{5}|.)");

  /** The current token, with its quotes if it is a string; or "" at the end. */
  String token = "";

  int start;
  /** Where the token before the current one ends. */
  int previousEnd;

  private final String path;
  private final String text;

  ProtoTokenizer(String path, String text) throws IOException {
    this.path = path;
    this.text = text;
    start = text.startsWith(BYTE_ORDER_MARK) ? BYTE_ORDER_MARK.length() : 0;
    next();
  }

  /** Returns the current token, and moves on. */
  String next() throws IOException {
    String passed = token;
    previousEnd = start + token.length();
    start = previousEnd;
    skipSpaceAndComments();
    int end = Math.min(start + 1, text.length());
    Matcher word = WORD.matcher(text).region(start, text.length());
    if (word.lookingAt()) end = word.end();
    if (text.startsWith("\"", start) || text.startsWith("'", start)) end = endOfString();
    token = text.substring(start, end);
    return passed;
  }

  private void skipSpaceAndComments() throws IOException {
    while (start < text.length()) {
      if (text.startsWith("//", start)) {
        int end = text.indexOf('\n', start);
        start = end < 0 ? text.length() : end;
      } else if (text.startsWith("/*", start)) {
        int end = text.indexOf("*/", start + 2);
        if (end < 0) throw error("a comment is not closed");
        start = end + 2;
      } else if (Character.isWhitespace(text.charAt(start))) {
        start++;
      } else {
        return;
      }
    }
  }

  private int endOfString() throws IOException {
    for (int at = start + 1; at < text.length() && text.charAt(at) != '\n'; at++) {
      if (text.charAt(at) == text.charAt(start)) return at + 1;
      if (text.charAt(at) == '\\') at++;
    }
    throw error("a string is not closed");
  }

  boolean take(String wanted) throws IOException {
    if (!token.equals(wanted)) return false;
    next();
    return true;
  }

  void expect(String wanted) throws IOException {
    if (!take(wanted)) throw expected("\"" + wanted + "\"");
  }

  String word() throws IOException {
    if (!WORD.matcher(token).matches()) throw expected("a name");
    return next();
  }

  boolean atString() {
    return token.startsWith("\"") || token.startsWith("'");
  }

  /** Adjacent strings are one. */
  String string() throws IOException {
    if (!atString()) throw expected("a string");
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    while (atString()) {
      String content = token.substring(1, token.length() - 1);
      next();
      String plain = ESCAPE.matcher(content).replaceAll(m -> unescape(m.group(1)));
      bytes.writeBytes(plain.getBytes(StandardCharsets.ISO_8859_1));
    }
    return bytes.toString(StandardCharsets.UTF_8);
  }

  private static String unescape(String escape) {
    int named = "abfnrtv".indexOf(escape);
    String plain = named >= 0 ? "\007\b\f\n\r\t\013".substring(named, named + 1) : escape;
    if (escape.matches("[0-7]+")) {
      plain = Character.toString(Integer.parseInt(escape, 8) & 0xFF);
    } else if (escape.length() > 1) {
      plain = Character.toString(Integer.parseInt(escape.substring(1), 16));
      if (escape.matches("[uU].*")) plain = TextEditor.asBytes(plain);
    }
    return Matcher.quoteReplacement(plain);
  }

  int integer() throws IOException {
    String sign = take("-") ? "-" : "";
    try {
      int number = Integer.decode(sign + token);
      next();
      return number;
    } catch (NumberFormatException e) {
      throw expected("a number");
    }
  }

  IOException expected(String what) {
    String found = token.isEmpty() ? "the end of the file" : "\"" + token + "\"";
    return error("expected " + what + ", not " + found);
  }

  IOException error(String problem) {
    long line = 1 + text.substring(0, start).chars().filter(letter -> letter == '\n').count();
    return new IOException("cannot add to \"" + path + "\": line " + line + ": " + problem);
  }
}
