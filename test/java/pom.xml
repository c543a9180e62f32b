<?xml version="1.0" encoding="UTF-8"?>
<!-- Each module is a set of released libraries. Maven fetches them and writes their class
     paths; compile.py builds the programs on those. meson.build sets the two properties. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>org.example.interop</groupId>
  <artifactId>libraries</artifactId>
  <version>1</version>
  <packaging>pom</packaging>

  <modules>
    <module>dubbo-2.7</module>
    <module>dubbo-2.7.6</module>
    <module>dubbo-3.2</module>
    <module>dubbo-3.3</module>
    <module>dubbo-3.3-cluster</module>
    <module>dubbo-3.3-protobuf</module>
    <module>dubbo-3.3-tracing</module>
    <module>dubbo-compiler</module>
    <module>grpc</module>
    <module>nacos-server</module>
  </modules>

  <build>
    <plugins>
      <plugin>
        <artifactId>maven-dependency-plugin</artifactId>
        <version>3.6.1</version>
        <configuration>
          <outputFile>${tandem.output}/${project.artifactId}.classpath</outputFile>
          <regenerateFile>true</regenerateFile>
        </configuration>
      </plugin>
    </plugins>
  </build>
</project>
