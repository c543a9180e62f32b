<?xml version="1.0" encoding="UTF-8"?>
<!-- Dubbo 3.2 as it comes, and Guava, whose collections applications send. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>org.example.interop</groupId>
    <artifactId>libraries</artifactId>
    <version>1</version>
  </parent>
  <artifactId>dubbo-3.2</artifactId>

  <dependencies>
    <dependency>
      <groupId>org.apache.dubbo</groupId>
      <artifactId>dubbo</artifactId>
      <version>3.2.19</version>
    </dependency>
    <dependency>
      <groupId>com.google.guava</groupId>
      <artifactId>guava</artifactId>
      <version>33.5.0-jre</version>
    </dependency>
    <!-- Without it this release serves no tri://, and with 3.21 it never reports a failure. -->
    <dependency>
      <groupId>com.google.protobuf</groupId>
      <artifactId>protobuf-java</artifactId>
      <version>3.25.8</version>
    </dependency>
  </dependencies>
</project>
