import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Collection;
import java.util.List;
import java.util.Set;

/**
 * The Java half of `tandem import-java`, started by import_java.cc. The build joins the files of
 * this folder into one, so they have no package, and they keep to ASCII and to Java 11.
 */
final class Importer {
  // The tool's exit codes plus 40, as import_java.cc expects.
  private static final int DONE = 40;
  private static final int FAILED = 41;
  private static final int INCOMPLETE = 43;

  /**
   * Arguments: the output; an existing file to add to, or ""; the proto package, or ""; whether to
   * keep null collections; the number of names; those names of interfaces and packages; the jars.
   */
  public static void main(String[] arguments) {
    int firstJar = 5 + Integer.parseInt(arguments[4]);
    List<String> names = List.of(arguments).subList(5, firstJar);
    int code = FAILED;
    try {
      JarLoader jars = new JarLoader(List.of(arguments).subList(firstJar, arguments.length));
      Report report = new Report();
      ProtoFile existing = arguments[1].isEmpty() ? null : ProtoFile.read(arguments[1]);
      Collection<Class<?>> interfaces = new InterfaceFinder(jars, report).find(names);
      Api api = new Api(interfaces, jars, Boolean.parseBoolean(arguments[3]));
      reportGaps(api, report);
      String protoPackage = arguments[2];
      if (existing != null && !List.of("", existing.protoPackage).contains(protoPackage)) {
        report.note("--package is ignored, since the file has its own");
      }
      byte[] proto =
          existing == null
              ? write(api, protoPackage)
              : new Merger(api, jars, existing, report).merge();
      Files.write(Path.of(arguments[0]), proto);
      report.print();
      code = report.isIncomplete() ? INCOMPLETE : DONE;
    } catch (Unmappable | IOException e) {
      Report.print(e.getMessage());
    } catch (RuntimeException | LinkageError e) {
      Report.print("cannot read " + String.join(", ", names) + ": " + e);
    }
    System.exit(code);
  }

  private static void reportGaps(Api api, Report report) {
    for (Service service : api.services) {
      service.omissions.forEach(omission -> report.problem("left out " + omission));
    }
    api.types.unloadable.forEach(problem -> report.note("no message for a class: " + problem));
  }

  private static byte[] write(Api api, String givenPackage) {
    String javaPackage = api.javaPackage();
    String protoPackage =
        givenPackage.isEmpty() ? ProtoWriter.packageFor(javaPackage) : givenPackage;
    new Namer(api, Set.of()).nameAll();
    List<String> lines = new ProtoWriter(javaPackage, protoPackage, null).file(api);
    ImportRecord record = new ImportRecord();
    api.services.forEach(record::addNew);
    api.definitions.stream().filter(Definition::standsForClass).forEach(record::addNew);
    lines.addAll(record.lines());
    return (String.join("\n", lines) + "\n").getBytes(StandardCharsets.UTF_8);
  }
}
