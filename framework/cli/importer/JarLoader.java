import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.lang.reflect.MalformedParameterizedTypeException;
import java.lang.reflect.Modifier;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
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
  private final Map<String, ClassFile> classFiles = new HashMap<>();
  private final Map<JarFile, List<Class<?>>> exceptionsByJar = new HashMap<>();
  private StandIns standIns;
  private List<Class<?>> namedClasses;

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

  Set<String> classNames() {
    return jarByClass.keySet();
  }

  /** The exception classes in the jar of `neighbor`, even those that cannot be loaded. */
  List<Class<?>> exceptionsBeside(Class<?> neighbor) {
    return exceptionsByJar.computeIfAbsent(jarByClass.get(neighbor.getName()), this::exceptionsIn);
  }

  private List<Class<?>> exceptionsIn(JarFile jar) {
    List<Class<?>> exceptions = new ArrayList<>();
    for (String name : jarByClass.keySet()) {
      if (jarByClass.get(name) != jar || !isNamed(name)) continue;
      Class<?> type = load(name);
      boolean lacksParent = isStandIn(type) && name.endsWith("Exception");
      if (lacksParent || JdkTypes.isThrowable(type)) exceptions.add(type);
    }
    return exceptions;
  }

  // The compiler numbers anonymous and local classes.
  private static boolean isNamed(String name) {
    return !name.startsWith("java.") && !name.matches(".*\\$[0-9].*");
  }

  /** Null unless the jars have a sound one. */
  ClassFile classFile(String name) {
    return jarByClass.containsKey(name) ? classFiles.computeIfAbsent(name, this::parse) : null;
  }

  private ClassFile parse(String name) {
    try {
      return new ClassFile(read(name));
    } catch (IOException | RuntimeException e) {
      return null; // Loading the class says what is wrong with it.
    }
  }

  private byte[] read(String name) throws IOException {
    JarFile jar = jarByClass.get(name);
    try (InputStream in = jar.getInputStream(jar.getEntry(name.replace('.', '/') + ".class"))) {
      return in.readAllBytes();
    }
  }

  /** A class and its superclasses, as far as the jars have them. */
  List<ClassFile> lineage(String name) {
    List<ClassFile> files = new ArrayList<>();
    ClassFile file = classFile(name);
    while (file != null && !files.contains(file)) {
      files.add(file);
      file = file.superName == null ? null : classFile(file.superName);
    }
    return files;
  }

  /** Whether protoc generated `type`, which need not be loadable. */
  boolean isProtobufMessage(Class<?> type) {
    String runtime = "com.google.protobuf.";
    return type.getName().startsWith(runtime)
        || lineage(type.getName()).stream()
            .anyMatch(file -> file.superName != null && file.superName.startsWith(runtime));
  }

  private boolean isStandIn(Class<?> type) {
    return problemByStandIn.containsKey(type.getName());
  }

  /** Throws if `type` is only a stand-in. */
  void check(Class<?> type) throws Unmappable {
    String problem = problemByStandIn.get(type.getName());
    if (problem != null) throw new Unmappable(problem);
  }

  /** Runs reflection that can trip over a stand-in. */
  <T> T reflect(Supplier<T> reflection) throws Unmappable {
    try {
      return reflection.get();
    } catch (MalformedParameterizedTypeException | TypeNotPresentException | LinkageError e) {
      String problem = problemBehind(e);
      throw new Unmappable(problem != null ? problem : e.toString());
    }
  }

  /** The classes and interfaces that can be loaded, without anonymous and local ones, by name. */
  private List<Class<?>> namedClasses() {
    if (namedClasses == null) {
      namedClasses = new ArrayList<>();
      for (String name : jarByClass.keySet()) {
        if (!isNamed(name)) continue;
        Class<?> type = load(name);
        if (!isStandIn(type)) namedClasses.add(type);
      }
    }
    return namedClasses;
  }

  /** Those of the named classes that extend or implement `base`, and can have instances. */
  List<Class<?>> subclassesOf(Class<?> base) {
    if (Modifier.isFinal(base.getModifiers())) return List.of();
    return namedClasses().stream()
        .filter(type -> type != base && base.isAssignableFrom(type))
        .filter(type -> type.isEnum() || !Modifier.isAbstract(type.getModifiers()))
        .collect(Collectors.toList());
  }

  Class<?> load(String name) {
    try {
      return loadClass(name);
    } catch (ClassNotFoundException e) {
      throw new TypeNotPresentException(name, e);
    }
  }

  @Override
  protected Class<?> findClass(String name) throws ClassNotFoundException {
    if (name.startsWith("java.")) throw new ClassNotFoundException(name); // the JDK's alone
    if (!jarByClass.containsKey(name)) return standIn(name, name + " is not in the jars");
    try {
      byte[] bytes = read(name);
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
    if (StandIns.guavaInterface(name) == null) problemByStandIn.put(name, problem);
    if (standIns == null) {
      standIns = new StandIns();
      for (String other : jarByClass.keySet()) {
        ClassFile file = parse(other);
        if (file != null) standIns.learnFrom(file);
      }
    }
    try {
      byte[] bytes = standIns.classFile(name);
      return defineClass(name, bytes, 0, bytes.length);
    } catch (IOException e) {
      throw new ClassNotFoundException(name, e);
    }
  }
}
