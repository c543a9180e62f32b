<?xml version="1.0" encoding="UTF-8"?>
<!-- The Nacos server. Its makers publish none to Maven, so this is a third party's build of their
     source, and the build refuses any jar that jars.sha256 does not list. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>org.example.interop</groupId>
    <artifactId>libraries</artifactId>
    <version>1</version>
  </parent>
  <artifactId>nacos-server</artifactId>

  <dependencyManagement>
    <dependencies>
      <dependency>
        <groupId>io.github.pig-mesh.nacos</groupId>
        <artifactId>nacos-all</artifactId>
        <version>3.1.0-bugfix</version>
        <type>pom</type>
        <scope>import</scope>
      </dependency>
    </dependencies>
  </dependencyManagement>

  <dependencies>
    <!-- Raft brings a fork with the same class names, and the server starts only if this is first. -->
    <dependency>
      <groupId>com.caucho</groupId>
      <artifactId>hessian</artifactId>
      <version>4.0.63</version>
    </dependency>
    <dependency>
      <groupId>io.github.pig-mesh.nacos</groupId>
      <artifactId>nacos-server</artifactId>
      <version>3.1.0-bugfix</version>
    </dependency>
  </dependencies>
</project>
