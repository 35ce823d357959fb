//! The report as text: for people, for scripts, and for the manual.

use std::io::{Result, Write};

use crate::report::{Component, Group, Metric, Parameter, Report, State};

const WIDTH: usize = 100;
const INDENT: &str = "      ";

pub fn readable(report: &Report, output: &mut impl Write) -> Result<()> {
    let vendor = report.vendor.as_ref().map(|name| format!(", {name}")).unwrap_or_default();
    writeln!(output, "Tessera MPI {}{vendor} (MPI 5.0) in {}", report.version, report.prefix)?;
    if report.built_with_cuda_support {
        writeln!(output, "MPI extensions: cuda")?;
    }
    if !report.components.is_empty() {
        writeln!(output, "\n{:<20} Priority", "Components")?;
    }
    for Component { framework, name, state, file } in &report.components {
        let (priority, note) = match state {
            State::Loaded { priority, description, .. } => (priority.to_string(), *description),
            State::Failed { reason } => ("failed".into(), reason.as_str()),
            State::Excluded => ("-".into(), "(excluded)"),
            State::Unknown => ("-".into(), "(this library has no such framework)"),
        };
        let place = if file.is_none() { "(linked in) " } else { "" };
        writeln!(output, "  {:<18} {priority:>8}  {place}{note}", format!("{framework}/{name}"))?;
    }
    if report.parameters.is_empty() {
        writeln!(
            output,
            "\nNo parameter is set. --all lists them, and --param FRAMEWORK [COMPONENT] some."
        )?;
    } else {
        writeln!(output, "\nParameters")?;
    }
    for Parameter { name, value, default, source, locked, allowed, level, help, .. } in
        &report.parameters
    {
        let verb = if *locked { "locked by" } else { "from" };
        let origin = source
            .as_ref()
            .map(|source| format!("  ({verb} {source}; the default is \"{default}\")"));
        writeln!(output, "  {name} = \"{value}\"{}", origin.unwrap_or_default())?;
        paragraph(&format!("{help} Level {level}; {allowed}."), output)?;
    }
    if !report.metrics.is_empty() {
        writeln!(output, "\nPerformance variables and events (MPI_T)")?;
    }
    for Metric { name, class, help, .. } in &report.metrics {
        writeln!(output, "  {name} ({class})")?;
        paragraph(help, output)?;
    }
    Ok(())
}

fn paragraph(text: &str, output: &mut impl Write) -> Result<()> {
    let options = textwrap::Options::new(WIDTH).initial_indent(INDENT).subsequent_indent(INDENT);
    writeln!(output, "{}", textwrap::fill(text, options))
}

pub fn parsable(report: &Report, output: &mut impl Write) -> Result<()> {
    writeln!(output, "package:Tessera MPI\ntessera:version:full:{}", report.version)?;
    report.vendor.iter().try_for_each(|name| writeln!(output, "tessera:vendor:{name}"))?;
    writeln!(output, "path:prefix:{}", report.prefix)?;
    let has_cuda = report.built_with_cuda_support;
    writeln!(output, "mca:mpi:base:param:mpi_built_with_cuda_support:value:{has_cuda}")?;
    for Component { framework, name, state, .. } in &report.components {
        if let State::Loaded { interface, .. } = state {
            writeln!(output, "mca:{framework}:{name}:version:api:{interface}")?;
        }
    }
    for Parameter {
        name, group: Group { framework, component }, value, source, level, help, ..
    } in &report.parameters
    {
        let start =
            format!("mca:{framework}:{}:param:{name}", component.as_deref().unwrap_or("base"));
        let source = source.as_deref().unwrap_or("default");
        writeln!(output, "{start}:value:{value}\n{start}:source:{source}")?;
        writeln!(output, "{start}:level:{level}\n{start}:help:{help}")?;
    }
    Ok(())
}

pub fn markdown(report: &Report, output: &mut impl Write) -> Result<()> {
    let cell = |text: &str| text.replace('|', "\\|");
    writeln!(
        output,
        "# Parameter reference\n\n`cargo xtask reference` writes this page from the declarations."
    )?;
    for parameters in report.parameters.chunk_by(|a, b| a.group.framework == b.group.framework) {
        writeln!(output, "\n## {}\n", parameters[0].group.framework)?;
        writeln!(
            output,
            "| Parameter | Default | Level | Meaning | Values |\n|---|---|---|---|---|"
        )?;
        for Parameter { name, default, allowed, level, help, .. } in parameters {
            let (default, help) = (cell(&default.to_string()), cell(help));
            writeln!(output, "| `{name}` | {default} | {level} | {help} | {allowed} |")?;
        }
    }
    if !report.metrics.is_empty() {
        writeln!(
            output,
            "\n## Performance variables and events\n\n| Name | Class | Meaning |\n|---|---|---|"
        )?;
    }
    for Metric { name, class, help, .. } in &report.metrics {
        writeln!(output, "| `{name}` | {class} | {} |", cell(help))?;
    }
    Ok(())
}
