//! The web page: one file with its style, its script and the summary that the script draws.

use anyhow::Result;

use super::summary::Summary;

pub fn of(summary: &Summary) -> Result<String> {
    let json = serde_json::to_string(summary)?;
    Ok(include_str!("../../page/page.html")
        .replace("@STYLE@", include_str!("../../page/page.css"))
        .replace("@SCRIPT@", include_str!("../../page/page.js"))
        // Last, and with no `<`, so that no name of the user's is taken for anything but text.
        .replace("@SUMMARY@", &json.replace('<', "\\u003c")))
}
