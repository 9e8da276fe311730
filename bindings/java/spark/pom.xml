<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>dev.spindle</groupId>
    <artifactId>spindle-parent</artifactId>
    <version>0.1.0</version>
  </parent>
  <artifactId>spindle-spark</artifactId>
  <description>A Spark ML Transformer that runs a model over DataFrame columns.</description>

  <properties>
    <module.name>dev.spindle.spark</module.name>
    <test.jvm>-Xcheck:jni --add-exports=java.base/sun.nio.ch=ALL-UNNAMED</test.jvm>
  </properties>

  <dependencies>
    <dependency>
      <groupId>dev.spindle</groupId>
      <artifactId>spindle</artifactId>
      <version>${project.version}</version>
    </dependency>
    <dependency>
      <groupId>org.apache.spark</groupId>
      <artifactId>spark-mllib_2.13</artifactId>
      <version>4.0.5</version>
      <scope>provided</scope>
    </dependency>
  </dependencies>
</project>
