//! The CPU quota of the process's control group, v1 or v2, and the time that it has cost.

use std::fs::read_to_string;
use std::path::{Path, PathBuf};

pub struct Quota {
    pub cpus: f64,
    stat: PathBuf,
}

impl Quota {
    /// The tightest quota on the group or any visible ancestor. `None` if there is none, as on macOS.
    pub fn find() -> Option<Self> {
        Self::find_in(&read_to_string("/proc/self/cgroup").ok()?, &read_to_string("/proc/self/mountinfo").ok()?)
    }

    fn find_in(groups: &str, mounts: &str) -> Option<Self> {
        let has_cpu = |list: &str| list.split(',').any(|controller| controller == "cpu");
        let quotas = mounts.lines().filter_map(|line| {
            let (mount, filesystem) = line.split_once(" - ")?;
            let v2 = filesystem.starts_with("cgroup2 ");
            if !(v2 || filesystem.starts_with("cgroup ") && has_cpu(filesystem.rsplit(' ').next()?)) {
                return None;
            }
            let mut fields = mount.split(' ').skip(3);
            let (root, point) = (fields.next()?, Path::new(fields.next()?));
            let group = groups.lines().find_map(|line| {
                let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
                (if v2 { controllers.is_empty() } else { has_cpu(controllers) }).then_some(Path::new(path))
            })?;
            // A container sees its own group at the mount point.
            let directory = point.join(group.strip_prefix(root).unwrap_or(Path::new("")));
            directory.ancestors().take_while(|up| up.starts_with(point)).filter_map(Self::at).reduce(Self::tighter)
        });
        quotas.reduce(Self::tighter)
    }

    fn at(directory: &Path) -> Option<Self> {
        let read = |name| read_to_string(directory.join(name)).ok();
        let limit = read("cpu.max").or_else(|| Some(read("cpu.cfs_quota_us")? + &read("cpu.cfs_period_us")?))?;
        // No quota is "max" in v2 and -1 in v1.
        let mut numbers = limit.split_whitespace().map(|number| number.parse::<u64>().ok());
        let cpus = numbers.next()?? as f64 / numbers.next()?? as f64;
        Some(Self { cpus, stat: directory.join("cpu.stat") })
    }

    fn tighter(self, other: Self) -> Self {
        if other.cpus < self.cpus { other } else { self }
    }

    /// Since the group was made, summed over CPUs.
    pub fn throttled_ns(&self) -> Option<u64> {
        read_to_string(&self.stat).ok()?.lines().find_map(|line| match line.split_once(' ')? {
            ("throttled_time", ns) => ns.parse().ok(),
            ("throttled_usec", us) => us.parse::<u64>().ok()?.checked_mul(1000),
            _ => None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn find(groups: &str, root: &str, filesystem: &str, files: &[(&str, &str)]) -> Option<(f64, Option<u64>)> {
        let point = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let path = point.path().join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        let mounts =
            format!("1 0 8:1 / / rw - ext4 /dev/a rw\n30 1 0:26 {root} {} rw - {filesystem}\n", point.path().display());
        Quota::find_in(groups, &mounts).map(|quota| (quota.cpus, quota.throttled_ns()))
    }

    #[test]
    fn v2_takes_the_tightest_ancestor() {
        let files = [
            ("pod/cpu.max", "50000 100000\n"),
            ("pod/cpu.stat", "usage_usec 9\nnr_throttled 3\nthrottled_usec 1200\n"),
            ("pod/app/cpu.max", "max 100000\n"),
        ];
        assert_eq!(find("0::/pod/app\n", "/", "cgroup2 cgroup2 rw", &files), Some((0.5, Some(1_200_000))));
        assert_eq!(find("0::/pod/app\n", "/", "cgroup2 cgroup2 rw", &files[2..]), None);
    }

    #[test]
    fn v1_in_a_container_finds_its_group_at_the_mount_point() {
        let find = |quota| {
            let files =
                [("cpu.cfs_quota_us", quota), ("cpu.cfs_period_us", "100000\n"), ("cpu.stat", "throttled_time 77\n")];
            find("5:cpuset:/x\n4:cpu,cpuacct:/docker/1\n", "/docker/1", "cgroup cgroup rw,cpu,cpuacct", &files)
        };
        assert_eq!(find("150000\n"), Some((1.5, Some(77))));
        assert_eq!(find("-1\n"), None);
    }
}
