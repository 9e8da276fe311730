<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>dev.spindle</groupId>
    <artifactId>spindle-parent</artifactId>
    <version>0.1.0</version>
  </parent>
  <artifactId>spindle-openblas</artifactId>
  <description>The OpenBLAS helper. Spindle finds it on the class path.</description>

  <properties>
    <module.name>dev.spindle.openblas</module.name>
  </properties>

  <dependencies>
    <dependency>
      <groupId>dev.spindle</groupId>
      <artifactId>spindle</artifactId>
      <version>${project.version}</version>
    </dependency>
  </dependencies>

  <build>
    <resources>
      <resource>
        <directory>${spindle.native}/lib</directory>
        <targetPath>dev/spindle/native/linux-${os.arch}</targetPath>
        <includes>
          <include>libspindle_openblas.so</include>
        </includes>
      </resource>
    </resources>
  </build>
</project>
