from bot.config.values import Section


class SandboxSettings(Section):
    pass
