//! Finds the user's own code in a stack, and the pool behind a thread's name.

use ttsp::trace::Frame;

const JDK: &[&str] = &["java.", "javax.", "jdk.", "sun.", "com.sun."];

/// Libraries and language runtimes that most users call and few maintain.
const LIBRARIES: &[&str] = &[
    "akka.",
    "ch.qos.logback.",
    "clojure.",
    "com.amazonaws.",
    "com.carrotsearch.",
    "com.datastax.",
    "com.esotericsoftware.",
    "com.fasterxml.",
    "com.github.benmanes.",
    "com.github.luben.",
    "com.google.common.",
    "com.google.gson.",
    "com.google.protobuf.",
    "com.hazelcast.",
    "com.lmax.",
    "com.microsoft.sqlserver.",
    "com.mongodb.",
    "com.mysql.",
    "com.zaxxer.",
    "groovy.",
    "io.aeron.",
    "io.grpc.",
    "io.lettuce.",
    "io.micrometer.",
    "io.micronaut.",
    "io.netty.",
    "io.quarkus.",
    "io.reactivex.",
    "io.undertow.",
    "io.vertx.",
    "it.unimi.dsi.",
    "jakarta.",
    "kafka.",
    "kotlin.",
    "kotlinx.",
    "net.jpountz.",
    "net.openhft.",
    "okhttp3.",
    "okio.",
    "oracle.",
    "org.agrona.",
    "org.apache.",
    "org.bouncycastle.",
    "org.bson.",
    "org.codehaus.",
    "org.eclipse.",
    "org.elasticsearch.",
    "org.glassfish.",
    "org.gradle.",
    "org.h2.",
    "org.hibernate.",
    "org.hsqldb.",
    "org.jboss.",
    "org.jooq.",
    "org.junit.",
    "org.mariadb.",
    "org.openjdk.jmh.",
    "org.opensearch.",
    "org.postgresql.",
    "org.roaringbitmap.",
    "org.rocksdb.",
    "org.slf4j.",
    "org.springframework.",
    "org.sqlite.",
    "org.testng.",
    "org.xerial.",
    "py4j.",
    "reactor.",
    "redis.clients.",
    "scala.",
    "software.amazon.",
    "tools.jackson.",
];

/// Marks of classes made at run time, whose names change from run to run.
const GENERATED: &[&str] = &["$$Lambda", "$$SpringCGLIB", "$$EnhancerBy", "$$FastClass", "$Proxy", "$HibernateProxy"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    /// Not Java, or the JDK's.
    Platform,
    /// With the library's package.
    Library(&'static str),
    Generated,
    User,
}

pub fn owner(frame: &Frame) -> Owner {
    let within = |packages: &[&'static str]| packages.iter().copied().find(|package| frame.name.starts_with(package));
    if !frame.kind.is_java() || within(JDK).is_some() {
        Owner::Platform
    } else if let Some(package) = within(LIBRARIES) {
        Owner::Library(package.trim_end_matches('.'))
    } else if GENERATED.iter().any(|mark| frame.name.contains(mark)) {
        Owner::Generated
    } else {
        Owner::User
    }
}

/// The index of the innermost frame of the user's own code.
pub fn user_frame(stack: &[Frame]) -> Option<usize> {
    stack.iter().position(|frame| owner(frame) == Owner::User)
}

/// The index of the frame that stalls are grouped by: the user's, or else the nearest thing to it.
pub fn site_frame(stack: &[Frame]) -> Option<usize> {
    user_frame(stack)
        .or_else(|| stack.iter().position(|frame| matches!(owner(frame), Owner::Library(_))))
        .or_else(|| stack.iter().position(|frame| frame.kind.is_java()))
}

/// A frame's name, less a lambda class's address, which differs in every run.
pub fn stable_name(frame: &Frame) -> &str {
    const MARK: &str = "$$Lambda";
    frame.name.find(MARK).map_or(&frame.name, |at| &frame.name[..at + MARK.len()])
}

/// `BlobServer.download (BlobServer.java:17)`.
pub fn located(frame: &Frame) -> String {
    match (&frame.file, frame.line) {
        (Some(file), Some(line)) => format!("{} ({file}:{line})", frame.name),
        (None, Some(line)) => format!("{} (line {line})", frame.name),
        _ => frame.name.clone(),
    }
}

/// `pool-2-thread-17` becomes `pool-2-thread-*`: the last number that stands alone counts the pool's threads.
pub fn pool(thread: &str) -> String {
    let is_digit = |c: char| c.is_ascii_digit();
    let Some(last) = thread.rfind(is_digit) else { return thread.into() };
    let (before, after) = (thread[..last].trim_end_matches(is_digit), &thread[last + 1..]);
    if after.starts_with(char::is_alphabetic) { thread.into() } else { format!("{before}*{after}") }
}

#[cfg(test)]
mod tests {
    use super::*;
    use ttsp::trace::FrameKind;

    fn stack(names: &[&str]) -> Vec<Frame> {
        let kind = |name: &str| if name.contains('.') { FrameKind::Compiled } else { FrameKind::Stub };
        names.iter().map(|name| Frame { name: name.to_string(), kind: kind(name), file: None, line: None }).collect()
    }

    #[test]
    fn the_users_frame_is_below_stubs_the_jdk_libraries_and_generated_classes() {
        let frames = stack(&["copy", "java.util.Arrays.copyOf", "org.h2.A.b", "A$$Lambda/0x1.run", "javalin.App.get"]);
        assert_eq!((user_frame(&frames), stable_name(&frames[3])), (Some(4), "A$$Lambda"));
        assert_eq!((user_frame(&frames[..4]), site_frame(&frames[..4])), (None, Some(2)));
        assert_eq!(site_frame(&frames[..2]), Some(1));
        assert_eq!(site_frame(&frames[..1]), None);
    }

    #[test]
    fn only_a_pools_counter_is_folded() {
        let names = ["pool-2-thread-17", "es[n1][write][T#12]", "main", "h2console", "é9"];
        assert_eq!(names.map(pool), ["pool-2-thread-*", "es[n1][write][T#*]", "main", "h2console", "é*"]);
    }
}
