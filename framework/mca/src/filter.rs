//! The `a,b` and `^a,b` lists that choose a framework's components.

use crate::open_mpi;

#[derive(Debug, PartialEq)]
pub(crate) enum Filter {
    Only(Vec<String>),
    AllBut(Vec<String>),
}

impl Filter {
    /// The error says what is allowed.
    pub(crate) fn parse(framework: &str, list: &str) -> Result<Self, &'static str> {
        let list = list.trim();
        let excluded = list.strip_prefix('^');
        if excluded.unwrap_or(list).contains('^') {
            return Err("a list such as a,b or, to leave both out, ^a,b");
        }
        let names =
            excluded.unwrap_or(list).split(',').map(str::trim).filter(|name| !name.is_empty());
        let names: Vec<_> = names.map(|name| open_mpi::component_name(framework, name)).collect();
        Ok(if excluded.is_some() || names.is_empty() {
            Self::AllBut(names.into_iter().map(String::from).collect())
        } else {
            let names = names.into_iter().filter(|name| !open_mpi::is_null(framework, name));
            Self::Only(names.map(|name| open_mpi::stand_in(framework, name).into()).collect())
        })
    }

    pub(crate) fn admits(&self, component: &str) -> bool {
        match self {
            Self::Only(names) => names.iter().any(|name| name == component),
            Self::AllBut(names) => names.iter().all(|name| name != component),
        }
    }

    /// The components asked for by name.
    pub(crate) fn named(&self) -> &[String] {
        match self {
            Self::Only(names) => names,
            Self::AllBut(_) => &[],
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn admitted(framework: &str, list: &str) -> String {
        let filter = Filter::parse(framework, list).unwrap();
        let all = ["self", "sm", "tcp", "posix"];
        all.into_iter().filter(|name| filter.admits(name)).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn lists_include_or_exclude() {
        assert_eq!(admitted("btl", ""), "self sm tcp posix");
        assert_eq!(admitted("btl", " self , tcp,"), "self tcp");
        assert_eq!(admitted("btl", "^sm,tcp"), "self posix");
        assert!(Filter::parse("btl", "self,^tcp").is_err());
    }

    #[test]
    fn open_mpi_names_are_understood() {
        assert_eq!(admitted("btl", "self,vader"), "self sm");
        assert_eq!(admitted("btl", "^vader,openib"), "self tcp posix");
        assert_eq!(admitted("io", "ompio"), "posix");
        assert_eq!(Filter::parse("accelerator", "null"), Ok(Filter::Only(Vec::new())));
        assert_eq!(admitted("io", "^ompio"), "self sm tcp posix");
    }
}
