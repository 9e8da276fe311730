<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>dev.spindle</groupId>
    <artifactId>spindle-parent</artifactId>
    <version>0.1.0</version>
  </parent>
  <artifactId>spindle-vulkan</artifactId>
  <description>The Vulkan back end. Spindle finds it on the class path.</description>

  <properties>
    <module.name>dev.spindle.vulkan</module.name>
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
          <include>libspindle_vulkan.so</include>
        </includes>
      </resource>
    </resources>
    <plugins>
      <plugin>
        <artifactId>maven-surefire-plugin</artifactId>
        <configuration>
          <!-- The toolchain's Vulkan loader and software driver. -->
          <environmentVariables>
            <LD_LIBRARY_PATH>${spindle.root}/build/env/lib</LD_LIBRARY_PATH>
            <VK_ADD_DRIVER_FILES>${spindle.root}/build/env/share/vulkan/icd.d</VK_ADD_DRIVER_FILES>
            <SPINDLE_CACHE_DIR>${project.build.directory}/cache</SPINDLE_CACHE_DIR>
          </environmentVariables>
        </configuration>
      </plugin>
    </plugins>
  </build>
</project>
