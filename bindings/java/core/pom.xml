<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>dev.spindle</groupId>
    <artifactId>spindle-parent</artifactId>
    <version>0.1.0</version>
  </parent>
  <artifactId>spindle</artifactId>
  <description>Spindle's tensor engine, with its native library.</description>

  <properties>
    <module.name>dev.spindle</module.name>
  </properties>

  <build>
    <resources>
      <resource>
        <directory>${spindle.native}/lib</directory>
        <targetPath>dev/spindle/native/linux-${os.arch}</targetPath>
        <includes>
          <include>libspindle_jni.so</include>
        </includes>
      </resource>
    </resources>
    <plugins>
      <plugin>
        <groupId>org.codehaus.mojo</groupId>
        <artifactId>build-helper-maven-plugin</artifactId>
        <version>3.6.1</version>
        <executions>
          <execution>
            <goals>
              <goal>add-source</goal>
            </goals>
            <configuration>
              <sources>${spindle.native}/java-sources</sources>
            </configuration>
          </execution>
        </executions>
      </plugin>
    </plugins>
  </build>
</project>
