import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;

/**
 * The Java half of `tandem import-java`, started by import_java.cc. The build joins the files of
 * this folder into one, so they have no package, and they keep to ASCII and to Java 11.
 */
final class Importer {
  // The tool's exit codes plus 40, as import_java.cc expects.
  private static final int DONE = 40;
  private static final int FAILED = 41;
  private static final int INCOMPLETE = 43;

  /** Arguments: output, interface, proto package or "", whether to keep null collections, jars. */
  public static void main(String[] arguments) {
    int code = FAILED;
    try {
      code = run(arguments);
    } catch (Unmappable | IOException e) {
      report(e.getMessage());
    } catch (RuntimeException | LinkageError e) {
      report("cannot read " + arguments[1] + ": " + e);
    }
    System.exit(code);
  }

  private static int run(String[] arguments) throws Unmappable, IOException {
    JarLoader jars = new JarLoader(List.of(arguments).subList(4, arguments.length));
    TypeMapper types = new TypeMapper(jars, Boolean.parseBoolean(arguments[3]));
    Service service = new Service(jars.findInterface(arguments[1]), jars, types);
    new Namer(service).nameAll();
    Files.writeString(Path.of(arguments[0]), new ProtoWriter(service, arguments[2]).write());

    List<String> omissions = service.allOmissions();
    omissions.forEach(omission -> report("left out " + omission));
    return omissions.isEmpty() ? DONE : INCOMPLETE;
  }

  private static void report(String text) {
    System.err.println("tandem import-java: " + Identifiers.oneLine(text));
  }
}
