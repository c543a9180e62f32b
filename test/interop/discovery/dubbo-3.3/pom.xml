<?xml version="1.0" encoding="UTF-8"?>
<!-- Compiles the programs in ../src. Run ../../java/build.sh. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>org.example.interop</groupId>
    <artifactId>parent</artifactId>
    <version>1</version>
    <relativePath>../../java/pom.xml</relativePath>
  </parent>
  <groupId>org.example.interop.discovery</groupId>
  <artifactId>dubbo-3.3</artifactId>

  <dependencies>
    <dependency>
      <groupId>org.apache.dubbo</groupId>
      <artifactId>dubbo</artifactId>
      <version>3.3.6</version>
    </dependency>
    <dependency>
      <groupId>com.google.protobuf</groupId>
      <artifactId>protobuf-java-util</artifactId>
      <version>${protobuf.version}</version>
    </dependency>
    <dependency>
      <groupId>org.apache.curator</groupId>
      <artifactId>curator-x-discovery</artifactId>
      <version>5.8.0</version>
    </dependency>
  </dependencies>
</project>
