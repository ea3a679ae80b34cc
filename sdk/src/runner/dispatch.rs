//! Reads the parameters, and chooses the code for the action.

use std::time::Duration;

use super::life_cycle::{Request, Step};
use super::reply::{OcfCode, Reply};
use super::resource::{Resource, ensure_no_trace, unexpected_state};
use crate::action::{Action, REPAIR_ACTION};
use crate::context::RawParameters;
use crate::error::catch_panic;
use crate::parameters::{self, BadValues};
use crate::{
    Agent, Context, Definition, Error, OutputFormat, Reach, Result, State, background, bundle,
    metadata, run_files, score, start_record,
};

/// A service that hangs must not hold up a failover for long.
const NOTIFY_OBSERVATION_TIMEOUT: Duration = Duration::from_secs(2);

/// Performs the context's action. Every failure, a panic included, becomes a reply.
pub fn run<A: Agent>(definition: &Definition<A>, cx: &Context) -> Reply {
    if cx.action() != Action::MetaData {
        cx.begin_trace(|| parameters::secrets::<A>(&cx.parameters()));
    }
    let mut reply = try_run(definition, cx).unwrap_or_else(|error| {
        cx.log_failure(&error);
        let code = match cx.action() {
            Action::Stop => OcfCode::Failed,
            _ => OcfCode::from_reach(error.reach),
        };
        Reply::new(code, Some(&error.to_string()))
    });
    // Given XML, Pacemaker's tools drop standard error, where the reason is.
    if reply.reason.is_none() || cx.output_format() != OutputFormat::Xml {
        reply.output.push_str(&cx.render_output());
    }
    if cx.has_secret_file() && !start_record::exists(cx) {
        run_files::remove_secrets(cx);
    }
    cx.trace(format_args!("exit {}", reply.code as u8));
    reply
}

fn try_run<A: Agent>(definition: &Definition<A>, cx: &Context) -> Result<Reply> {
    if let Some(mistake) = definition.find_mistake() {
        return Err(Error::attempt(mistake));
    }
    if cx.action_name() == REPAIR_ACTION
        && let Some(hooks) = definition.replication_hooks()
    {
        (hooks.run_repair)(&background::without_deadline(cx));
        return Ok(Reply::success());
    }
    let actions = definition.actions();
    let print_usage = || {
        cx.print(
            "usage",
            format!("{} {}", definition.name, actions.join("|")),
        )
    };
    match cx.action() {
        Action::MetaData => Ok(Reply::success().with_output(metadata::render(definition)?)),
        Action::Help => {
            print_usage();
            Ok(Reply::success())
        }
        _ if !actions.contains(&cx.action_name()) => {
            print_usage();
            let reason = format!("there is no action {:?}", cx.action_name());
            Ok(Reply::new(OcfCode::Unimplemented, Some(&reason)))
        }
        _ => catch_panic(|| run_on_resource(definition, cx)),
    }
}

fn run_on_resource<A: Agent>(definition: &Definition<A>, cx: &Context) -> Result<Reply> {
    cx.warn_on_error(bundle::remember_hosts(cx));
    let given = cx.parameters();
    let error = match read_and_validate(&given, cx) {
        Ok(agent) => return Resource::new(definition, agent, Some(given), cx).dispatch(),
        Err(error) => error,
    };
    // These must find and stop the service whatever the configuration now says.
    let tolerates_bad_parameters =
        cx.action() == Action::Notify || cx.is_probe() || cx.stop_follows();
    if !tolerates_bad_parameters {
        return Err(error);
    }
    cx.warn(&error);
    let fallback = start_record::load(cx).unwrap_or(given);
    match parameters::read(&fallback, cx.instance(), BadValues::UseDefault) {
        Ok(agent) => Resource::new(definition, agent, None, cx).dispatch(),
        Err(error) => reply_without_resource::<A>(cx, &error),
    }
}

fn read_and_validate<A: Agent>(given: &RawParameters, cx: &Context) -> Result<A> {
    let agent: A = parameters::read(given, cx.instance(), BadValues::Refuse)?;
    catch_panic(|| agent.validate())
        .map_err(|error| error.with_default_reach(Reach::Everywhere))?;
    Ok(agent)
}

/// The parameters identify no resource, so it counts as stopped unless it has left a trace.
fn reply_without_resource<A: Agent>(cx: &Context, parameter_error: &Error) -> Result<Reply> {
    if cx.action() != Action::Notify {
        ensure_no_trace::<A>(cx, parameter_error)?;
    }
    if cx.is_probe() {
        return Ok(Reply::new(OcfCode::NotRunning, None));
    }
    Ok(Reply::success())
}

impl<A: Agent> Resource<'_, A> {
    fn dispatch(&self) -> Result<Reply> {
        match self.cx.action() {
            Action::Monitor => return self.monitor(),
            Action::Start => return self.start(),
            Action::Stop => return self.change_state(Request::Stop),
            Action::Promote => return self.promote(),
            Action::Demote => return self.demote(),
            Action::ValidateAll => self.validate_all()?,
            Action::Notify => self.notify(),
            Action::Reload | Action::ReloadAgent => self.reload()?,
            Action::MigrateTo => self.migrate_to()?,
            Action::MigrateFrom => self.migrate_from()?,
            Action::Custom => self.call_custom_handler()?,
            Action::MetaData | Action::Help => unreachable!("these need no resource"),
        }
        Ok(Reply::success())
    }

    fn start(&self) -> Result<Reply> {
        self.warn_of_parameter_names();
        self.change_state(Request::Start)
    }

    fn promote(&self) -> Result<Reply> {
        let reply = self.change_state(Request::Promote);
        if reply.is_err() {
            score::note_failed_promotion(self.cx);
        }
        reply
    }

    fn demote(&self) -> Result<Reply> {
        self.change_state(Request::Demote {
            stop_follows: self.cx.stop_follows(),
            refuse_if_stopped: self.definition.refuses_demote_when_stopped,
        })
    }

    fn validate_all(&self) -> Result {
        self.warn_of_parameter_names();
        if self.cx.variable("OCF_CHECK_LEVEL") == Some("0") {
            return Ok(());
        }
        self.check_host()
    }

    /// Pacemaker ignores the result of a notification, so errors are only logged.
    fn notify(&self) {
        let log_error = |result: Result| {
            if let Err(error) = result {
                self.cx.error(format!("notify failed: {error}"));
            }
        };
        log_error(catch_panic(|| self.notify_replication()));
        if let Some(handler) = self.definition.notify
            && let Some(notification) = self.cx.notification()
        {
            log_error(catch_panic(|| handler(&self.agent, self.cx, notification)));
        }
    }

    /// A replicated service's part in a notification.
    fn notify_replication(&self) -> Result {
        let Some(hooks) = self.definition.replication_hooks() else {
            return Ok(());
        };
        let state = match self.observe(&self.cx.within(NOTIFY_OBSERVATION_TIMEOUT)) {
            Ok(state) if state.is_working() => state,
            _ => return Ok(()),
        };
        let score = (hooks.on_notification)(&self.agent, self.cx, &state)?;
        score::publish(self.cx, score, self.definition.score_refresh)
    }

    fn reload(&self) -> Result {
        let state = self.require_working()?;
        self.call_custom_handler()?;
        self.record_parameters()?;
        // It must come back in the role that it had.
        let step = if state.is_promoted() {
            Step::Promote
        } else {
            Step::Start
        };
        self.confirm(step, self.cx)?;
        Ok(())
    }

    fn migrate_to(&self) -> Result {
        self.require_working()?;
        self.call_custom_handler()
    }

    fn migrate_from(&self) -> Result {
        self.check_host()?;
        self.record_parameters()?;
        self.call_custom_handler()?;
        self.finish_start(self.cx)?;
        Ok(())
    }

    fn require_working(&self) -> Result<State> {
        match self.observe_initial_state() {
            Ok(state) if state.is_working() => Ok(state),
            observed => Err(unexpected_state(observed)),
        }
    }

    fn call_custom_handler(&self) -> Result {
        match self.definition.custom_handler(self.cx.action_name()) {
            Some(handler) => catch_panic(|| handler(&self.agent, self.cx)),
            None => Ok(()),
        }
    }

    fn warn_of_parameter_names(&self) {
        for name in self.cx.parameters().keys() {
            if !name.starts_with("trace_")
                && let Some(warning) = name_warning::<A>(name)
            {
                self.cx.warn(warning);
            }
        }
    }
}

/// What to say of a parameter that is unknown, renamed or deprecated.
fn name_warning<A: Agent>(name: &str) -> Option<String> {
    let spec = A::SPECS
        .iter()
        .find(|spec| spec.name == name || spec.former_name == Some(name));
    match spec {
        None => Some(format!(
            "{name} is no parameter of this agent, and is ignored"
        )),
        Some(spec) if spec.name != name => {
            Some(format!("the parameter {name} is now called {}", spec.name))
        }
        Some(spec) if spec.is_deprecated => Some(format!("the parameter {name} is deprecated")),
        Some(_) => None,
    }
}
