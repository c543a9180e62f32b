<?xml version="1.0" encoding="UTF-8"?>
<!-- Fetches Dubbo's protoc plugin for build.sh. It has no parent, because the plugin needs its own
     release of protobuf-java. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>org.example.interop</groupId>
  <artifactId>generator</artifactId>
  <version>1</version>
  <packaging>pom</packaging>

  <dependencies>
    <dependency>
      <groupId>org.apache.dubbo</groupId>
      <artifactId>dubbo-compiler</artifactId>
      <version>3.3.5</version>
    </dependency>
  </dependencies>

  <build>
    <plugins>
      <plugin>
        <artifactId>maven-dependency-plugin</artifactId>
        <version>3.6.1</version>
      </plugin>
    </plugins>
  </build>
</project>
