<?xml version="1.0" encoding="UTF-8"?>
<!-- Compiles the programs in ../src. Run ../../../interop/java/build.sh. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>org.example.interop</groupId>
    <artifactId>parent</artifactId>
    <version>1</version>
    <relativePath>../../../interop/java/pom.xml</relativePath>
  </parent>
  <groupId>org.example.bench</groupId>
  <artifactId>dubbo-3.3</artifactId>

  <dependencies>
    <dependency>
      <groupId>org.apache.dubbo</groupId>
      <artifactId>dubbo</artifactId>
      <version>3.3.6</version>
    </dependency>
    <!-- For serialization=protobuf. -->
    <dependency>
      <groupId>org.apache.dubbo.extensions</groupId>
      <artifactId>dubbo-serialization-protobuf</artifactId>
      <version>3.2.0</version>
    </dependency>
    <dependency>
      <groupId>com.google.protobuf</groupId>
      <artifactId>protobuf-java-util</artifactId>
      <version>${protobuf.version}</version>
    </dependency>
  </dependencies>
</project>
