//! The Test Anything Protocol, with the habits of tape and AVA.

use regex::regex;

use super::{Extent, MAX_MESSAGE_BYTES, Outcome, PATH_SEPARATOR, Report, Test};

/// A line such as `not ok 3 - adds`, with what surrounds it.
struct Point {
    /// The subtests that it is in, and then its description.
    path: Vec<String>,
    /// The last comment before it, which is how tape names a test.
    heading: String,
    outcome: Outcome,
    diagnostics: String,
}

/// One or more documents, one after the other.
#[derive(Default)]
struct Stream {
    points: Vec<Point>,
    /// The open subtests, each with the indent of its own point.
    subtests: Vec<(usize, String)>,
    heading: String,
    /// The indent of the open block of YAML.
    block: Option<usize>,
    /// Whether a document with a version has yet to give its plan.
    owes_plan: bool,
    planned: Option<usize>,
    /// The points that the plans count.
    counted: usize,
    has_bailed_out: bool,
    /// Whether it has a version or a plan. Without one, a line is taken for a point only if it has a number.
    is_declared: bool,
}

/// Reads the TAP in `text`, which came from `unit`. `None` where it holds none.
///
/// `has_failed` says that its program did not exit with 0.
pub fn read(text: &str, unit: &str, has_failed: bool) -> Option<Report> {
    let stream = Stream::read(text);
    if stream.points.is_empty() && !stream.owes_plan {
        return None;
    }
    let extent = stream.extent(has_failed);
    let is_tape = regex!(r"(?m)^# pass  \d").is_match(text)
        || stream.owes_plan && !text.contains("# Subtest") && !stream.heading.is_empty();
    let tests = if is_tape {
        by_heading(stream.points)
    } else {
        let test =
            |point: Point| Test::new(unit, &point.path, point.outcome).because(&point.diagnostics);
        stream.points.into_iter().map(test).collect()
    };
    Some(Report { tests, extent })
}

/// Reads what one test file printed under `prove`. A file that stops short has failed as a whole.
pub fn read_file(text: &str, unit: &str) -> Report {
    let mut report = read(text, unit, true).unwrap_or_default();
    let is_skipped = text.starts_with("1..0");
    if report.extent != Extent::Whole || report.tests.is_empty() && !is_skipped {
        report.tests.push(Test::failed_unit(unit));
        report.extent = Extent::Whole;
    }
    report
}

/// Reads what `ava --tap` prints. A title starts with its file's name only where several files run.
pub fn read_ava(text: &str) -> Report {
    let stream = Stream::read(text);
    let mut report = Report::empty(Extent::whole_if(stream.planned.is_some()));
    let file_failure = regex!(
        r"^(Uncaught exception|Unhandled rejection|No tests found) in |exited (with a non-zero|due to)|^Exited because|^Failed to exit"
    );
    for point in stream.points {
        let description = point.path.concat();
        let test = if point.outcome == Outcome::Failed && file_failure.is_match(&description) {
            Test {
                name: description,
                ..Test::failed_unit("")
            }
        } else {
            Test::new(
                "",
                &Vec::from_iter(description.split(PATH_SEPARATOR)),
                point.outcome,
            )
        };
        report.tests.push(test.because(&point.diagnostics));
    }
    report
}

/// tape has a point for each assertion. Those under one heading are one test.
fn by_heading(points: Vec<Point>) -> Vec<Test> {
    let test = |assertions: &[Point]| {
        let with = |outcome| assertions.iter().find(|point| point.outcome == outcome);
        let deciding = with(Outcome::Failed)
            .or(with(Outcome::Passed))
            .unwrap_or(&assertions[0]);
        Test::new("", &[&deciding.heading], deciding.outcome).because(&deciding.diagnostics)
    };
    points
        .chunk_by(|one, next| one.heading == next.heading)
        .map(test)
        .collect()
}

impl Stream {
    fn read(text: &str) -> Self {
        let is_declared = regex!(r"(?m)^(TAP version \d|1\.\.\d)").is_match(text);
        let mut stream = Self {
            is_declared,
            ..Self::default()
        };
        for line in text.lines() {
            let content = line.trim_start();
            stream.read_line(line.len() - content.len(), content.trim_end());
        }
        stream
    }

    fn read_line(&mut self, indent: usize, line: &str) {
        if let Some(block) = self.block {
            if indent >= block || line.is_empty() {
                return self.read_block(indent == block, line);
            }
            self.block = None;
        }
        if let Some(found) = regex!(r"^(not )?ok(?: (\d+))?(?:$| (?:- )?(.*))").captures(line)
            && (self.is_declared || found.get(2).is_some())
        {
            let number = found
                .get(2)
                .map_or_else(|| (self.counted + 1).to_string(), |it| it.as_str().into());
            let description = found.get(3).map_or("", |it| it.as_str());
            self.add_point(indent, found.get(1).is_none(), &number, description);
        } else if line == "---" && indent > 0 {
            self.block = Some(indent);
        } else if let Some(name) = line.strip_prefix("# Subtest: ") {
            self.subtests.retain(|(outer, _)| *outer < indent);
            self.subtests.push((indent, name.into()));
        } else if indent > 0 {
            // The plans and comments of subtests say nothing more.
        } else if let Some(found) = regex!(r"^1\.\.(\d{1,9})\b").captures(line) {
            *self.planned.get_or_insert(0) += found[1].parse().unwrap_or(0);
            self.owes_plan = false;
        } else if let Some(comment) = line.strip_prefix("# ") {
            self.heading = comment.into();
        } else if line.starts_with("TAP version ") {
            self.has_bailed_out |= self.owes_plan;
            self.owes_plan = true;
        } else if line.starts_with("Bail out!") {
            self.has_bailed_out = true;
        }
    }

    fn read_block(&mut self, is_at_edge: bool, line: &str) {
        if is_at_edge && line == "..." {
            self.block = None;
        } else if let Some(point) = self.points.last_mut()
            && point.outcome == Outcome::Failed
            && point.diagnostics.len() < MAX_MESSAGE_BYTES
        {
            point.diagnostics += &format!("{line}\n");
        }
    }

    fn add_point(&mut self, indent: usize, is_ok: bool, number: &str, description: &str) {
        self.subtests.retain(|(outer, _)| *outer < indent);
        // Outside a subtest, an indented point is something that a test printed.
        if indent > 0 && self.subtests.is_empty() {
            return;
        }
        let directive = regex!(r"(?i)(?:^| )# ?(skip|todo|time=)").captures(description);
        let end = directive
            .as_ref()
            .map_or(description.len(), |found| found.get_match().start());
        let outcome = match directive {
            Some(found) if &found[1] != "time=" => Outcome::Skipped,
            _ if is_ok => Outcome::Passed,
            _ => Outcome::Failed,
        };
        let mut path = Vec::from_iter(self.subtests.iter().map(|(_, name)| name.clone()));
        path.push(match description[..end].trim() {
            "" | "-" => format!("test {number}"),
            description => description.replace(r"\#", "#"),
        });
        self.counted += usize::from(indent == 0);
        self.points.push(Point {
            path,
            heading: self.heading.clone(),
            outcome,
            diagnostics: String::new(),
        });
    }

    fn extent(&self, has_failed: bool) -> Extent {
        // With no plan, only a point after a failure shows that the program did not stop there.
        let goes_on = self
            .points
            .iter()
            .rev()
            .skip(1)
            .any(|point| point.outcome == Outcome::Failed);
        let keeps_plan = match self.planned {
            Some(planned) => self.counted >= planned,
            None => !has_failed || goes_on,
        };
        Extent::whole_if(keeps_plan && !self.owes_plan && !self.has_bailed_out)
    }
}
