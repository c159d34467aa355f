//! Images, documents and citations.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use imagesize::ImageType;
use msgtape_protocol::ModelFeature;
use msgtape_protocol::json::{Json, Kind};
use msgtape_protocol::platform::Platform;

use super::{Report, View, is_set};
use crate::Rule;
use crate::rule::rules;
use crate::shape::is_scrubbed;

rules! {
    "Images and documents";

    WRONG_MEDIA_TYPE: Error "image-media-type-mismatch" {
        summary: "An image's `media_type` is not the format of its bytes.",
        cause: "The type was taken from the file's name, or kept after the image was converted.",
        cure: "Take the type from the first bytes.",
        evidence: [Observed, Issue("vybestack/llxprt-code/issues/2130")],
        refusal: 400 "{object}: The image was specified using the {declared} media type, but the image appears to be a {actual} image",
        example: MEDIA, "image/png" => "image/jpeg",
    }
    NOT_BASE64: Error "media-not-base64" {
        summary: "The `data` of an image or a PDF is not standard base64.",
        cause: "It still has its `data:` prefix, or is in the alphabet for URLs. Line breaks are a warning.",
        cure: "Send only the base64 text, on one line.",
        evidence: [Observed],
        refusal: 400 "{object}: invalid base64 data",
        example: MEDIA, "'JVBER" => "'data:application/pdf;base64,JVBER",
    }
    EMPTY_SEARCH_RESULT: Warning "search-result-empty" {
        summary: "A `search_result` has no text block in its `content`.",
        cause: "A hit with no excerpt is passed on.",
        cure: "Leave the hit out, or say in a plain text block that nothing was found.",
        evidence: [Docs("build-with-claude/search-results")],
        refusal: 400 "{path}: must contain at least one text block",
        example: MEDIA ["{'type': 'text'" => "{'type': 'search_result', 'source': 'almanac', 'title': 'Tides', 'content': [{'type': 'text', 'text': '06:42'}]},\n      {'type': 'text'"],
            "{'type': 'text', 'text': '06:42'}" => "",
    }
    UNREADABLE: Error "media-unreadable" {
        summary: "An image or a document is empty, or is not the kind of file that its block takes.",
        cause: "A screenshot failed, a download saved an error page, or the data was encoded twice.",
        cure: "Check the first bytes, and send a note in place of a bad file.",
        evidence: [Sdk, Observed],
        refusal: 400 "{object}.data: The PDF specified was not valid.",
        example: MEDIA, "JVBERi0xLjQK" => "PGh0bWw+NDA0",
    }
    NOT_HTTPS: Error "media-url-not-https" {
        summary: "The `url` of an image or a document is not an `https` address.",
        cause: "It is a `data:` URL, as OpenAI's API takes, or a local address.",
        cure: "Send the content as a `base64` source.",
        evidence: [Observed],
        refusal: 400 "Only HTTPS URLs are supported.",
        example: MEDIA, "https:" => "http:",
    }
    INVALID_FILE_ID: Error "invalid-file-id" {
        summary: "A `file_id` is not an id from the Files API.",
        cause: "It is a file's name, or another provider's id.",
        cure: "Upload the file, and send the id that begins with `file_`.",
        evidence: [Observed],
        refusal: 400 "Invalid file source id",
        example: MEDIA ["'url', 'url': 'https://example.com/tides.pdf'" => "'file', 'file_id': 'file_1'"],
            "file_1" => "tides.pdf",
    }
    TOO_MANY_BYTES: Error "image-too-large" {
        summary: "An image is over 10 MB as base64, or over 5 MB on Bedrock and Vertex.",
        cause: "A photo or a screenshot was sent as it was. The limit counts the encoded text.",
        cure: "Scale it down or compress it.",
        evidence: [Docs("build-with-claude/vision"), Observed],
        refusal: 400 "{object}: image exceeds {megabytes} MB maximum: {count} bytes > {limit} bytes",
        example: MEDIA, "AABJRU5ErkJggg==" => "<10 MB>AABJRU5ErkJggg==",
    }
    TOO_MANY_PIXELS: Error "image-dimensions-too-large" {
        summary: "An image is over 8000 pixels on a side, or over 3000 in a request with more than 20 images.",
        cause: "A whole page was captured, or screenshots pile up in the history. The lower limit \
                was 2000 pixels until October 2026, so going over that is a warning.",
        cure: "Scale images down before they enter the history.",
        evidence: [Docs("build-with-claude/vision"), Observed],
        refusal: 400 "{object}.data: At least one of the image dimensions exceed max allowed size: 8000 pixels",
        example: MEDIA, "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABAQAAAAA3bvkkAAAACklEQVR42mNgAAAAAgAB5Sfe/AAAAABJRU5ErkJggg==" => "iVBORw0KGgoAAAANSUhEUgAAH0EAAAABAQAAAACU2s6JAAAAEUlEQVR42mNgGAWjYBQMfwAAA+oAAf4i1lEAAAAASUVORK5CYII=",
    }
    TOO_MANY_IMAGES: Error "too-many-images" {
        summary: "There are more than 600 images and documents, or more than 100 on a model with a 200,000-token window.",
        cause: "Every screenshot of a long session stays in the history.",
        cure: "Replace older images with a note.",
        evidence: [Docs("build-with-claude/vision"), Observed],
        refusal: 400 "too many images and documents: {images} + {documents} > {limit}",
        example: MEDIA, "{'type': 'text'" => "<600 images>\n      {'type': 'text'",
    }
    MIXED_CITATIONS: Error "citations-mixed" {
        summary: "Citations are on for some documents, or some search results, and off for others.",
        cause: "They come from different tools or turns, and only one turns citations on.",
        cure: "Set `citations` the same way on all of them.",
        evidence: [Observed],
        refusal: 400 "{message}.content: Citations must be either enabled or disabled on all `{type}` blocks. A mixture of enabling and disabling is not supported at this time.",
        example: MEDIA, "tides.pdf'}" => "tides.pdf'}, 'citations': {'enabled': true}",
    }
    CITATIONS_WITH_FORMAT: Error "citations-with-output-format" {
        summary: "A document has citations on, in a request with an output format.",
        cause: "Citations split the reply into blocks, which one JSON value cannot be.",
        cure: "Turn citations off, or get the structure from a strict tool.",
        evidence: [Observed],
        refusal: 400 "Citations cannot be enabled when output format is set. Please disable citations on uploaded document blocks.",
        example: STRICT ["'When is high tide?'" => "[{'type': 'document', 'source': {'type': 'file', 'file_id': 'file_1'}}]"],
            "'file_1'}" => "'file_1'}, 'citations': {'enabled': true}",
    }
}

/// The rules that a recorder breaks when it shortens or replaces a file's data or id.
pub(crate) static OF_DATA: [&Rule; 4] =
    [&INVALID_FILE_ID, &WRONG_MEDIA_TYPE, &NOT_BASE64, &UNREADABLE];

const LONGEST_SIDE: usize = 8000;
const MANY_IMAGES: usize = 20;
const LONGEST_SIDE_OF_MANY: usize = 3000;
const FORMER_LONGEST_SIDE_OF_MANY: usize = 2000;

/// The images, documents and search results of a list of messages.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Tally {
    images: usize,
    documents: Citable,
    search_results: Citable,
    longest_side: usize,
}

#[derive(Debug, Clone, Copy, Default)]
struct Citable {
    all: usize,
    cited: usize,
}

impl Tally {
    pub fn add(&mut self, block: Json<'_>) {
        match block.text("type").as_deref() {
            Some("image") => {
                self.images += 1;
                let data = block.get("source").and_then(|source| source.text("data"));
                let side = data.and_then(|data| longest_side(&data));
                self.longest_side = self.longest_side.max(side.unwrap_or_default());
            }
            Some("document") => self.documents.add(block),
            Some("search_result") => self.search_results.add(block),
            _ => {}
        }
    }
}

impl Citable {
    fn add(&mut self, block: Json<'_>) {
        self.all += 1;
        self.cited += usize::from(block.get("citations").is_some_and(|it| is_set(it, "enabled")));
    }

    fn is_mixed(self) -> bool {
        (1..self.all).contains(&self.cited)
    }
}

pub(super) fn check(request: &View<'_>, report: &mut Report<'_>) {
    let mut tally = request.elided.history.media;
    let most = if request.model_without(ModelFeature::ManyImages).is_some() { 100 } else { 600 };
    // A place among the elided messages is found later, in the whole request.
    let (mut largest, mut excess) = (request.root, None);
    for block in request.blocks.iter().flat_map(|block| block.with_parts()) {
        let before = tally;
        tally.add(block);
        let source = block.get("source").filter(|_| !block.is_type("search_result"));
        if let Some(source) = source {
            check_source(request, block, source, report);
            if tally.longest_side > before.longest_side {
                largest = source;
            }
            excess = excess.or((tally.images + tally.documents.all > most).then_some(block));
        }
        if let Some(content) = block.get("content").filter(|_| block.is_type("search_result"))
            && content.kind() == Kind::Array
            && content.items().next().is_none()
        {
            report.add(&EMPTY_SEARCH_RESULT, content, "the search result has no text");
        }
        let is_mixed = |it: Tally| [it.documents, it.search_results].map(Citable::is_mixed);
        if is_mixed(tally) != is_mixed(before) {
            let name = block.text("type").unwrap_or_default();
            let text = format_args!("citations are set otherwise on an earlier `{name}`");
            report.add(&MIXED_CITATIONS, block, text).fill("{type}", &name);
        }
    }
    if let Some(format) = request.output_format().filter(|_| tally.documents.cited > 0) {
        report.add(&CITATIONS_WITH_FORMAT, format, "the request has a document with citations on");
    }
    // What a compaction has replaced may not count.
    let is_certain = request.elided.history.compactions == 0
        && request.blocks.iter().all(|block| block.kind != super::Type::Compaction);
    if let Some(excess) = excess {
        let text = format_args!("this is past the limit of {most} images and documents");
        let draft = report.add_if_certain(is_certain, &TOO_MANY_IMAGES, excess, text);
        draft
            .fill("{images}", tally.images)
            .fill("{documents}", tally.documents.all)
            .fill("{limit}", most);
    }
    check_dimensions(tally, largest, is_certain, report);
}

fn check_dimensions(tally: Tally, largest: Json<'_>, is_certain: bool, report: &mut Report<'_>) {
    let side = tally.longest_side;
    if side > LONGEST_SIDE {
        let text = format_args!("the image is {side} pixels long, and the limit is {LONGEST_SIDE}");
        report.add(&TOO_MANY_PIXELS, largest, text).error_code("image_dimensions_too_large");
    } else if tally.images > MANY_IMAGES && side > FORMER_LONGEST_SIDE_OF_MANY {
        let is_over = side > LONGEST_SIDE_OF_MANY;
        let text =
            format_args!("the image is {side} pixels long, among more than {MANY_IMAGES} images");
        report
            .add_if_certain(is_certain && is_over, &TOO_MANY_PIXELS, largest, text)
            .api_text("{object}.data: At least one of the image dimensions exceed max allowed size for many-image requests: {limit} pixels")
            .fill("{limit}", if is_over { LONGEST_SIDE_OF_MANY } else { FORMER_LONGEST_SIDE_OF_MANY })
            .error_code("image_dimensions_too_large");
    }
}

fn check_source(request: &View<'_>, block: Json<'_>, source: Json<'_>, report: &mut Report<'_>) {
    if let Some(at) = source.get("url")
        && let Some(url) = at.as_str()
        && !url.get(..8).is_some_and(|scheme| scheme.eq_ignore_ascii_case("https://"))
        && !is_scrubbed(&url)
    {
        report.add(&NOT_HTTPS, at, "the URL does not begin with `https://`");
    } else if let Some(at) = source.get("file_id")
        && let Some(id) = at.as_str().filter(|id| !id.starts_with("file_") && !is_scrubbed(id))
    {
        report.add(&INVALID_FILE_ID, at, format_args!("`{id}` does not begin with `file_`"));
    } else if source.get("content").is_some_and(|it| it.is_str("") || it.raw() == "[]") {
        report
            .add(&UNREADABLE, source, "the document is empty")
            .api_text("{object}: document content cannot be empty");
    } else if let Some(data) = source.text("data").filter(|_| source.is_type("base64"))
        && is_base64(&data, source, report)
    {
        if block.is_type("image") {
            check_image(request, &data, source, report);
        } else if !decode_start(&data, 1024).windows(4).any(|bytes| bytes == b"%PDF") {
            report.add(&UNREADABLE, source, "the data is not a PDF");
        }
    }
}

fn is_base64(data: &str, source: Json<'_>, report: &mut Report<'_>) -> bool {
    let is_digit =
        |byte: u8| byte.is_ascii_alphanumeric() | (byte == b'+') | (byte == b'/') | (byte == b'=');
    // Without an early exit, this loop takes many bytes at a time.
    let is_valid = data.bytes().fold(true, |is_valid, byte| is_valid & is_digit(byte));
    if !is_valid && !is_scrubbed(data) {
        let is_certain = data.bytes().any(|byte| !is_digit(byte) && !byte.is_ascii_whitespace());
        report.add_if_certain(is_certain, &NOT_BASE64, source, "the data is not standard base64");
    }
    is_valid && !data.get(..64).unwrap_or(data).contains("REDACTED")
}

fn check_image(request: &View<'_>, data: &str, source: Json<'_>, report: &mut Report<'_>) {
    let declared = source.text("media_type").unwrap_or_default();
    let actual = match imagesize::image_type(&decode_start(data, 48)) {
        Ok(ImageType::Png) => Some("image/png"),
        Ok(ImageType::Jpeg) => Some("image/jpeg"),
        Ok(ImageType::Gif) => Some("image/gif"),
        Ok(ImageType::Webp) => Some("image/webp"),
        _ => None,
    };
    let is_smaller = matches!(
        request.context.platform(),
        Platform::Bedrock | Platform::Mantle | Platform::Vertex
    );
    let megabytes: usize = if is_smaller { 5 } else { 10 };
    match actual {
        _ if data.len() > megabytes << 20 => {
            let text =
                format_args!("the image has {} bytes of base64, over {megabytes} MB", data.len());
            let draft = report.add(&TOO_MANY_BYTES, source, text).fill("{megabytes}", megabytes);
            draft.fill("{count}", data.len()).fill("{limit}", megabytes << 20);
        }
        Some(actual) if actual == declared => {}
        Some(actual) => {
            let text = format_args!("the data is `{actual}`, not `{declared}`");
            report
                .add(&WRONG_MEDIA_TYPE, source, text)
                .fill("{declared}", &declared)
                .fill("{actual}", actual);
        }
        None if data.is_empty() => {
            report
                .add(&UNREADABLE, source, "the image is empty")
                .api_text("{object}: image cannot be empty");
        }
        None => {
            report
                .add(&UNREADABLE, source, "the data is no image that the API reads")
                .api_text("Could not process image");
        }
    }
}

/// A JPEG gives its size only after its metadata, so more is decoded until it shows.
fn longest_side(data: &str) -> Option<usize> {
    let size = |bytes| imagesize::blob_size(&decode_start(data, bytes)).ok();
    [48, 4 << 10, 256 << 10].into_iter().find_map(size).map(|size| size.width.max(size.height))
}

/// About the first `bytes` bytes, or none if they are not base64.
fn decode_start(data: &str, bytes: usize) -> Vec<u8> {
    let data = data.trim_end_matches('=').as_bytes();
    STANDARD.decode(&data[..(bytes / 3).min(data.len() / 4) * 4]).unwrap_or_default()
}
