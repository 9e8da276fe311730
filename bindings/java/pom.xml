<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>dev.spindle</groupId>
  <artifactId>spindle-parent</artifactId>
  <version>0.1.0</version>
  <packaging>pom</packaging>
  <description>Spindle for the JVM. Build it through ./dev, which makes the native parts first.</description>

  <modules>
    <module>core</module>
    <module>openblas</module>
    <module>vulkan</module>
    <module>langchain4j</module>
    <module>spark</module>
  </modules>

  <properties>
    <spindle.root>${maven.multiModuleProjectDirectory}/../..</spindle.root>
    <spindle.native>${spindle.root}/build/release</spindle.native>
    <maven.compiler.release>17</maven.compiler.release>
    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
    <project.build.outputTimestamp>2000-01-01T00:00:00Z</project.build.outputTimestamp>
    <test.jvm>-Xcheck:jni</test.jvm>
    <excludedGroups>cluster</excludedGroups>
  </properties>

  <dependencies>
    <dependency>
      <groupId>org.junit.jupiter</groupId>
      <artifactId>junit-jupiter</artifactId>
      <version>6.1.3</version>
      <scope>test</scope>
    </dependency>
  </dependencies>

  <build>
    <directory>${spindle.root}/build/java/${project.artifactId}</directory>
    <pluginManagement>
      <plugins>
        <plugin>
          <artifactId>maven-resources-plugin</artifactId>
          <version>3.3.1</version>
        </plugin>
        <plugin>
          <artifactId>maven-compiler-plugin</artifactId>
          <version>3.14.1</version>
          <configuration>
            <failOnWarning>true</failOnWarning>
            <compilerArgs>
              <!-- "path" is about the manifests of others' jars, and "processing" about unclaimed annotations. -->
              <arg>-Xlint:all,-path,-processing</arg>
              <arg>-Xdoclint:all,-missing</arg>
            </compilerArgs>
          </configuration>
        </plugin>
        <plugin>
          <artifactId>maven-surefire-plugin</artifactId>
          <version>3.5.4</version>
          <configuration>
            <argLine>${test.jvm} -XX:TieredStopAtLevel=1</argLine>
            <!-- The manual's listings write files there. -->
            <workingDirectory>${project.build.directory}</workingDirectory>
            <environmentVariables>
              <LC_ALL>C.UTF-8</LC_ALL>
              <SPARK_LOCAL_IP>127.0.0.1</SPARK_LOCAL_IP>
              <SPARK_LOCAL_HOSTNAME>localhost</SPARK_LOCAL_HOSTNAME>
            </environmentVariables>
            <systemPropertyVariables>
              <spindle.root>${spindle.root}</spindle.root>
              <spindle.native>${spindle.native}</spindle.native>
              <ai.djl.offline>true</ai.djl.offline>
            </systemPropertyVariables>
          </configuration>
        </plugin>
        <plugin>
          <artifactId>maven-jar-plugin</artifactId>
          <version>3.4.2</version>
          <configuration>
            <archive>
              <manifestEntries>
                <Automatic-Module-Name>${module.name}</Automatic-Module-Name>
              </manifestEntries>
            </archive>
          </configuration>
        </plugin>
        <plugin>
          <artifactId>maven-install-plugin</artifactId>
          <version>3.1.4</version>
        </plugin>
        <plugin>
          <artifactId>maven-javadoc-plugin</artifactId>
          <version>3.12.0</version>
          <configuration>
            <doclint>all,-missing</doclint>
            <!-- The class path, since Spark's jars have no valid module names. -->
            <legacyMode>true</legacyMode>
            <detectOfflineLinks>false</detectOfflineLinks>
            <quiet>true</quiet>
          </configuration>
        </plugin>
        <plugin>
          <artifactId>maven-checkstyle-plugin</artifactId>
          <version>3.6.0</version>
          <configuration>
            <configLocation>checkstyle.xml</configLocation>
            <consoleOutput>true</consoleOutput>
            <includeTestSourceDirectory>true</includeTestSourceDirectory>
            <includeResources>false</includeResources>
            <sourceDirectories>${project.build.sourceDirectory}</sourceDirectories>
            <testSourceDirectories>${project.build.testSourceDirectory}</testSourceDirectories>
          </configuration>
          <dependencies>
            <dependency>
              <groupId>com.puppycrawl.tools</groupId>
              <artifactId>checkstyle</artifactId>
              <version>12.3.1</version>
            </dependency>
          </dependencies>
        </plugin>
      </plugins>
    </pluginManagement>
  </build>

  <profiles>
    <!-- The peers' jars are large, so only those who ask for them fetch them. -->
    <profile>
      <id>benchmarks</id>
      <modules>
        <module>benchmarks</module>
      </modules>
    </profile>
  </profiles>
</project>
