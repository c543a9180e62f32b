import java.io.ByteArrayOutputStream;
import java.io.DataOutputStream;
import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.lang.reflect.MalformedParameterizedTypeException;
import java.lang.reflect.Modifier;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.Supplier;
import java.util.jar.JarFile;
import java.util.stream.Collectors;
import java.util.zip.ZipException;
import java.util.zip.ZipFile;

/**
 * Loads classes from the jars without initializing them.
 *
 * <p>Reflection lists a class's members all or not at all. So that one missing class costs only the
 * members that use it, an empty interface stands in for whatever cannot be loaded.
 */
final class JarLoader extends ClassLoader {
  private final Map<String, JarFile> jarByClass = new TreeMap<>();
  private final Map<String, String> problemByStandIn = new HashMap<>();
  private List<Class<?>> concreteClasses;

  JarLoader(List<String> paths) throws IOException {
    super(ClassLoader.getPlatformClassLoader());
    for (String path : paths) {
      JarFile jar = open(path);
      jar.versionedStream()
          .map(entry -> entry.getName())
          .filter(name -> name.endsWith(".class") && !name.contains("-"))
          .map(name -> name.substring(0, name.lastIndexOf('.')).replace('/', '.'))
          .forEach(name -> jarByClass.putIfAbsent(name, jar));
    }
  }

  private static JarFile open(String path) throws IOException {
    File file = new File(path);
    if (!file.exists()) throw new IOException("the jar \"" + path + "\" does not exist");
    if (file.isDirectory()) throw new IOException("\"" + path + "\" is a folder, not a jar");
    try {
      return new JarFile(file, false, ZipFile.OPEN_READ, Runtime.version());
    } catch (ZipException e) {
      throw new IOException("\"" + path + "\" is not a jar: " + e.getMessage(), e);
    } catch (IOException e) {
      throw new IOException("cannot read \"" + path + "\": " + e, e);
    }
  }

  /** A nested interface may be spelled with a dot or with a dollar sign. */
  Class<?> findInterface(String name) throws Unmappable {
    String dotted = name.replace('$', '.');
    List<String> similar = new ArrayList<>();
    for (String candidate : jarByClass.keySet()) {
      String spelled = candidate.replace('$', '.');
      if (spelled.equals(dotted)) {
        Class<?> type = load(candidate);
        check(type);
        if (type.isInterface() && !type.isAnnotation()) return type;
        throw new Unmappable(name + " is not an interface");
      }
      String simpleName = dotted.substring(dotted.lastIndexOf('.') + 1);
      if (spelled.endsWith("." + simpleName)) similar.add(candidate);
    }
    String hint = similar.isEmpty() ? "" : "; did you mean " + String.join(" or ", similar) + "?";
    throw new Unmappable(name + " is not in the jars" + hint);
  }

  /** Throws if `type` is only a stand-in. */
  void check(Class<?> type) throws Unmappable {
    String problem = problemByStandIn.get(type.getName());
    if (problem != null) throw new Unmappable(problem);
  }

  /** Runs reflection that can trip over a stand-in, which for one has no type parameters. */
  <T> T reflect(Supplier<T> reflection) throws Unmappable {
    try {
      return reflection.get();
    } catch (MalformedParameterizedTypeException | TypeNotPresentException | LinkageError e) {
      String problem = problemBehind(e);
      throw new Unmappable(problem != null ? problem : e.toString());
    }
  }

  /** The named, concrete classes that extend or implement `base`, sorted by name. */
  List<Class<?>> subclassesOf(Class<?> base) {
    if (Modifier.isFinal(base.getModifiers())) return List.of();
    if (concreteClasses == null) {
      concreteClasses = new ArrayList<>();
      for (String name : jarByClass.keySet()) {
        // The compiler numbers anonymous and local classes.
        if (name.startsWith("java.") || name.matches(".*\\$[0-9].*")) continue;
        Class<?> type = load(name);
        if (!Modifier.isAbstract(type.getModifiers())) concreteClasses.add(type);
      }
    }
    return concreteClasses.stream()
        .filter(type -> type != base && base.isAssignableFrom(type))
        .collect(Collectors.toList());
  }

  private Class<?> load(String name) {
    try {
      return loadClass(name);
    } catch (ClassNotFoundException e) {
      throw new TypeNotPresentException(name, e);
    }
  }

  @Override
  protected Class<?> findClass(String name) throws ClassNotFoundException {
    if (name.startsWith("java.")) throw new ClassNotFoundException(name); // the JDK's alone
    JarFile jar = jarByClass.get(name);
    if (jar == null) return standIn(name, name + " is not in the jars");
    try (InputStream in = jar.getInputStream(jar.getEntry(name.replace('.', '/') + ".class"))) {
      byte[] bytes = in.readAllBytes();
      return defineClass(name, bytes, 0, bytes.length);
    } catch (UnsupportedClassVersionError e) {
      int version = Runtime.version().feature();
      return standIn(name, name + " needs a newer JDK than " + version + "; set JAVA_HOME");
    } catch (IOException | LinkageError e) {
      String problem = problemBehind(e);
      return standIn(name, name + " cannot be loaded: " + (problem != null ? problem : e));
    }
  }

  /** What is wrong with the stand-in that `error` mentions, or null. */
  private String problemBehind(Throwable error) {
    for (String word : String.valueOf(error.getMessage()).split("[\\s:,]+")) {
      if (problemByStandIn.containsKey(word)) return problemByStandIn.get(word);
    }
    return null;
  }

  private Class<?> standIn(String name, String problem) throws ClassNotFoundException {
    problemByStandIn.put(name, problem);
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    try (DataOutputStream out = new DataOutputStream(bytes)) {
      out.writeInt(0xCAFEBABE);
      out.writeInt(52); // the format of Java 8
      out.writeShort(5); // four constants follow: a name and its class, twice
      int constant = 1;
      for (String className : List.of(name.replace('.', '/'), "java/lang/Object")) {
        out.writeByte(1);
        out.writeUTF(className);
        out.writeByte(7);
        out.writeShort(constant);
        constant += 2;
      }
      out.writeShort(Modifier.PUBLIC | Modifier.INTERFACE | Modifier.ABSTRACT);
      out.writeShort(2); // this class
      out.writeShort(4); // its superclass
      out.writeLong(0); // no interfaces, fields, methods or attributes
    } catch (IOException e) {
      throw new ClassNotFoundException(name, e);
    }
    return defineClass(name, bytes.toByteArray(), 0, bytes.size());
  }
}
