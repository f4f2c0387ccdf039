//! Inspect's `.json` and `.eval`.

use std::io::Cursor;

use serde_json::json;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use super::*;

fn header(id: &str) -> Value {
    json!({"version": 2, "status": "success",
        "eval": {"task": "quiz", "model": "m", "task_id": id, "dataset": {"samples": 99}},
        "results": {"scores": [{"name": "match", "metrics": {"accuracy": {"value": 0.99}}}]}})
}

fn sample(id: impl Into<Value>, epoch: u32, value: impl Into<Value>) -> Value {
    json!({"id": id.into(), "epoch": epoch, "scores": {"match": {"value": value.into()}}})
}

fn log(samples: impl IntoIterator<Item = Value>) -> Value {
    let mut log = header("first");
    log["samples"] = samples.into_iter().collect();
    log
}

pub(super) fn archive(method: CompressionMethod, members: &[(&str, Vec<u8>)]) -> Vec<u8> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in members {
        zip.start_file(*name, SimpleFileOptions::default().compression_method(method)).unwrap();
        zip.write_all(bytes).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

fn replace(bytes: &mut [u8], old: &[u8], new: &[u8]) {
    let places: Vec<usize> = memchr::memmem::find_iter(bytes, old).collect();
    assert!(!places.is_empty());
    places.into_iter().for_each(|place| bytes[place..place + new.len()].copy_from_slice(new));
}

fn bytes(value: Value) -> Vec<u8> {
    value.to_string().into()
}

#[test]
fn scores_convert_and_epochs_are_averaged_first() {
    let values = [
        json!("C"),
        json!("P"),
        json!("I"),
        json!("N"),
        json!(true),
        json!("no"),
        json!("0.5"),
        json!(0),
    ];
    let epochs = values.into_iter().zip(1..).map(|(value, epoch)| sample(1, epoch, value));
    let arm = Folder::with("a.json", log(epochs.chain([sample("two", 1, "C")]))).arm();
    holds(&arm, json!({"name": "m", "runs": 9, "tasks": 2, "mean": 0.6875, "se": 0.3125}));
    for value in [json!("maybe"), json!([1, 0])] {
        refuses(
            Folder::with("a.json", log([sample(1, 1, value)])).logs(),
            &["line 1", "not a number"],
        );
    }
}

#[test]
fn the_status_says_nothing_of_the_samples() {
    let failed = |id, message| json!({"id": id, "scores": {}, "error": {"message": message}, "model_usage": {}});
    let mut log = log([
        sample(1, 1, "C"),
        sample(2, 1, "?"),
        failed(3, "OSError()"),
        failed(4, "CancelledError()"),
    ]);
    log["status"] = json!("cancelled");
    let found = Folder::with("a.json", log.to_string().replace("\"?\"", "NaN")).report();
    let expected = json!({"runs": 4, "unscored": 3, "errored": 1, "cancelled": 1, "mean": 1.0,
        "meanWithFailures": 0.25, "tokens": null});
    holds(&found["arms"][0], expected);
    says(&found["notes"], &["status is `cancelled`"]);
}

#[test]
fn a_header_is_never_counted_as_runs() {
    let mut header = header("first");
    header["version"] = json!(1);
    header["stats"] =
        json!({"model_usage": {"m": {"input_tokens": 9, "output_tokens": 1, "total_tokens": 10}}});
    let found = Folder::with("a.json", header).report();
    let asides = json!({"header": {"tokens": {"input": 9, "output": 1}}});
    holds(&found["arms"][0], json!({"runs": 0, "mean": null, "tokens": null, "asides": asides}));
    says(&found["notes"], &["holds no samples"]);
}

#[test]
fn cached_tokens_are_counted_once_in_old_and_new_logs() {
    let used = |id, input: u32, write: u32| {
        let mut sample = sample(id, 1, "C");
        sample["model_usage"] = json!({"m": {"input_tokens": input, "output_tokens": 5, "total_tokens": 105,
            "input_tokens_cache_read": 60, "input_tokens_cache_write": write, "total_cost": 0.5}});
        sample
    };
    let arm = Folder::with("a.json", log([used(1, 100, 0), used(2, 30, 10)])).arm();
    holds(&arm, json!({"tokens": {"input": 200, "cached": 120, "output": 10}, "cost": 1.0}));
}

#[test]
fn several_scorers_need_a_choice_even_on_different_samples() {
    let judged = json!({"id": 2, "scores": {"judge": {"value": {"style": 0.25}}}});
    let folder = Folder::with("a.json", log([sample(1, 1, "C"), judged]));
    refuses(folder.logs(), &["--score", "`judge.style`, `match`"]);
    refuses(folder.logs().score("tone"), &["no score `tone`", "`match`"]);
    holds(&report(folder.logs().score("style"))["arms"][0], json!({"mean": 0.25, "unscored": 1}));
}

#[test]
fn an_archive_reads_as_its_json_does_and_its_last_member_of_a_name_wins() {
    let expected = Folder::with("a.json", log([sample(1, 1, "C"), sample(2, 1, "I")])).report();
    for method in [CompressionMethod::Deflated, CompressionMethod::Zstd] {
        let members = [
            ("samples/2_epoch_1.json", bytes(sample(2, 1, "C"))),
            ("samples/1_epoch_1.json", bytes(sample(1, 1, "C"))),
            ("samples/@_epoch_1.json", bytes(sample(2, 1, "I"))),
            ("header.json", bytes(header("first"))),
        ];
        let mut zip = archive(method, &members);
        replace(&mut zip, b"samples/@", b"samples/2");
        for (name, packed) in [("a.eval", zip.clone()), ("a.eval.gz", gzip(&zip))] {
            let folder = Folder::new();
            folder.bytes(name, packed);
            assert_eq!(folder.report(), expected);
        }
    }
}

#[test]
fn an_unfinished_archive_with_a_member_in_several_frames_is_read() {
    let text = bytes(sample(1, 1, "C"));
    let frames = [zstd(&text[..9]), zstd(&text[9..])].concat();
    let checks = |bytes: &[u8], size: usize| {
        let mut crc = flate2::Crc::new();
        crc.update(bytes);
        [crc.sum(), size as u32, bytes.len() as u32].map(u32::to_le_bytes).concat()
    };
    let start = bytes(json!({"eval": header("first")["eval"]}));
    let mut zip = archive(
        CompressionMethod::Stored,
        &[("_journal/start.json", start), ("samples/1.json", frames.clone())],
    );
    // In both of the member's headers, the method stands six bytes before the checksum and sizes.
    let stored = checks(&frames, frames.len());
    for place in memchr::memmem::find_iter(&zip.clone(), &stored) {
        zip[place - 6] = 93;
    }
    replace(&mut zip, &stored, &checks(&text, frames.len()));
    let folder = Folder::new();
    folder.bytes("a.eval", zip);
    holds(&folder.arm(), json!({"runs": 1, "mean": 1.0}));
    says(&folder.report()["notes"], &["status is `started`"]);
}

#[test]
fn a_fault_in_an_archive_names_the_member() {
    let folder = Folder::new();
    let members = [
        ("header.json", format!("{:#}", header("first")).into()),
        ("samples/1.json", bytes(sample(1, 1, "?"))),
    ];
    let zip = archive(CompressionMethod::Stored, &members);
    folder.bytes("a.eval", &zip);
    refuses(folder.logs(), &["a.eval/samples/1.json, line 1: the score `?`"]);
    let mut damaged = zip.clone();
    replace(&mut damaged, b"\"?\"", b"\"C\"");
    folder.bytes("a.eval", damaged);
    refuses(folder.logs(), &["a.eval/samples/1.json", "checksum"]);
    folder.bytes("a.eval", &zip[..zip.len() - 30]);
    refuses(folder.logs(), &["a.eval", "cannot be read as an Inspect archive"]);
}

#[test]
fn two_evals_of_one_model_are_pooled_only_under_a_name_and_a_copy_never() {
    let mut log = log([sample(1, 1, "C")]);
    let folder = Folder::with("a.json", &log);
    log["eval"]["task_id"] = json!("second");
    folder.file("b.json", &log);
    refuses(folder.logs(), &["b.json", "repeats the run", "NAME=PATH"]);
    let named = Logs::default().named("mine", folder.0.path());
    holds(&report(named.clone())["arms"][0], json!({"name": "mine", "runs": 2}));
    folder.file("copy.json", &log);
    refuses(named, &["copy.json", "repeats the run"]);
}
