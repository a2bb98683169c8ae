//! JUnit XML, in the dialects of CTest, Surefire, Gradle, PHPUnit, nextest and others.

use anyhow::Result;
use quick_xml::{
    Reader,
    events::{BytesStart, Event},
};

use super::{Extent, Outcome, Report, Test, relative};

/// What CTest says of a test whose program was not built.
const NOT_BUILT: &str = "Unable to find executable";

pub fn read(text: &str) -> Report {
    let mut report = Report::default();
    if text.is_empty() {
        report.extent = Extent::CutShort;
    } else if read_into(&mut report, text).is_err() {
        report.extent = Extent::Unreadable;
    }
    report
}

fn read_into(report: &mut Report, text: &str) -> Result<()> {
    let mut reader = Reader::from_str(text);
    reader.config_mut().expand_empty_elements = true;
    let mut depth = 0;
    let mut has_suite = false;
    let mut open_case = None;
    loop {
        match reader.read_event()? {
            Event::Start(tag) => {
                depth += 1;
                match (tag.local_name().as_ref(), &mut open_case) {
                    (b"testsuite" | b"testsuites", _) => has_suite = true,
                    (b"testcase", _) => open_case = Some(case(&tag)?),
                    (b"failure" | b"error", Some(test)) => *test = failed(test, &tag)?,
                    (b"skipped", Some(_)) if attribute(&tag, "message")? == NOT_BUILT => {
                        open_case = None;
                        report.extent = Extent::CutShort;
                    }
                    (b"skipped", Some(test)) if test.has_passed() => {
                        test.outcome = Outcome::Skipped
                    }
                    _ => {}
                }
            }
            Event::End(tag) => {
                depth -= 1;
                if tag.local_name().as_ref() == b"testcase" {
                    report.tests.extend(open_case.take());
                }
            }
            Event::Eof => break,
            _ => {}
        }
    }
    anyhow::ensure!(has_suite && depth == 0, "it is cut off, or is not JUnit");
    Ok(())
}

fn case(tag: &BytesStart) -> Result<Test> {
    let name = attribute(tag, "name")?;
    let class = attribute(tag, "classname")?;
    let outcome = match attribute(tag, "status")?.as_str() {
        "fail" | "failed" => Outcome::Failed,
        "notrun" | "disabled" | "skipped" => Outcome::Skipped,
        _ => Outcome::Passed,
    };
    // CTest and some others repeat the name.
    let unit = if class == name { "" } else { relative(&class) };
    Ok(Test::new(unit, &[name], outcome))
}

fn failed(test: &Test, tag: &BytesStart) -> Result<Test> {
    let message = format!(
        "{}: {}",
        attribute(tag, "type")?,
        attribute(tag, "message")?
    );
    let outcome = Outcome::Failed;
    let failed = Test {
        outcome,
        ..test.clone()
    };
    Ok(failed.because(message.trim_matches([':', ' '])))
}

/// The attribute's value, which is empty where it is missing.
fn attribute(tag: &BytesStart, name: &str) -> Result<String> {
    match tag.try_get_attribute(name)? {
        Some(attribute) => Ok(attribute.unescape_value()?.into()),
        None => Ok(String::new()),
    }
}
