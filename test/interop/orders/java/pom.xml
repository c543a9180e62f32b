<?xml version="1.0" encoding="UTF-8"?>
<!-- Each module compiles the programs in src/ against the API jar and one release of Dubbo. Run
     build.sh, which sets tandem.output and tandem.api. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>org.example.interop.orders</groupId>
  <artifactId>parent</artifactId>
  <version>1</version>
  <packaging>pom</packaging>

  <modules>
    <module>dubbo-2.7</module>
    <module>dubbo-3.2</module>
    <module>dubbo-3.3</module>
  </modules>

  <properties>
    <maven.compiler.release>11</maven.compiler.release>
    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
  </properties>

  <dependencies>
    <dependency>
      <groupId>com.example.shop</groupId>
      <artifactId>shop-api</artifactId>
      <version>1</version>
      <scope>system</scope>
      <systemPath>${tandem.api}</systemPath>
    </dependency>
  </dependencies>

  <build>
    <directory>${tandem.output}/${project.artifactId}</directory>
    <outputDirectory>${project.build.directory}/classes</outputDirectory>
    <resources>
      <resource>
        <directory>${project.basedir}/../resources</directory>
      </resource>
    </resources>
    <plugins>
      <plugin>
        <artifactId>maven-resources-plugin</artifactId>
        <version>3.3.1</version>
      </plugin>
      <plugin>
        <artifactId>maven-compiler-plugin</artifactId>
        <version>3.13.0</version>
        <configuration>
          <proc>none</proc>
          <compileSourceRoots>
            <root>${project.basedir}/../src</root>
          </compileSourceRoots>
        </configuration>
      </plugin>
      <plugin>
        <artifactId>maven-dependency-plugin</artifactId>
        <version>3.6.1</version>
        <configuration>
          <outputFile>${project.build.directory}/classpath</outputFile>
        </configuration>
      </plugin>
    </plugins>
  </build>
</project>
